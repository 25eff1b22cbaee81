"""This module reads the YAML files that people write: extraction parameters and settings."""

import re
from pathlib import Path
from typing import Any

import yaml

from nacrad.refusal import Refusal

MAX_BYTES = 1 << 20


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # PyYAML would let the last of two equal keys win silently.
        keys = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        if len(set(keys)) < len(keys):
            repeated = next(key for key in keys if keys.count(key) > 1)
            raise yaml.YAMLError(f"the key {repeated} is given twice")
        return super().construct_mapping(node, deep)

    def construct_whole_number(self, node: Any) -> Any:
        # In YAML 1.1 a leading zero means octal, which nobody who types 030 has in mind.
        return node.value if re.fullmatch(r"0\d+", node.value) else self.construct_yaml_int(node)


# YAML 1.2, which pyradiomics reads, has floats such as 1e-4.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), list("-+0123456789")
)
_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_whole_number)


def read_mapping(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise yaml.YAMLError("it is larger than 1 MB")
        content = yaml.load(path.read_bytes(), _Loader)
    except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
        reason = " ".join(str(getattr(error, "strerror", None) or error).split())
        if isinstance(error, yaml.MarkedYAMLError) and (mark := error.problem_mark):
            # PyYAML would quote the line, which may hold a password.
            problem = re.sub(r" '.{9,}'", "", error.problem or "")
            reason = f"{problem}, in line {mark.line + 1}, column {mark.column + 1}"
        raise Refusal(
            "unreadable-file", f"{path} cannot be read as YAML: {reason}.", "Correct the file."
        ) from error
    if not isinstance(content, dict | None):
        raise Refusal(
            "unreadable-file", f"{path} holds no keys and values.", "Write it as `key: value`."
        )
    return content or {}
