"""Several bundles can have the same name and version, so this module tells them apart."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from nacrad import Refusal

_Model = dict[str, Any]
_SHOWN, _SHORTEST_ALONE, _SHORTEST_AFTER_NAME = 12, 8, 4
# Such a name can stand in a command or an address as it is.
_PLAIN = re.compile(r"\w[\w.:+-]*")


def title(model: _Model) -> str:
    return f"{_name_and_version(model)} ({model['checksum'][:_SHOWN]})"


def _name_and_version(model: _Model) -> str:
    return f"{model['name']}, version {model['version']}"


def _spellings(model: _Model) -> set[str]:
    return {model["name"], f"{model['name']}:{model['version']}", _name_and_version(model)}


def with_names(models: Sequence[_Model]) -> list[_Model]:
    """Give each model a `title` to read and a `reference` to type, which no other model has."""
    uses = Counter(spelling for model in models for spelling in _spellings(model))

    def names(model: _Model) -> _Model:
        short, reference = _name_and_version(model), f"{model['name']}:{model['version']}"
        if not _PLAIN.fullmatch(reference):
            reference = model["checksum"][:_SHOWN]
        elif uses[reference] > 1:
            reference += f"@{model['checksum'][:_SHORTEST_ALONE]}"
        return {"title": short if uses[short] == 1 else title(model), "reference": reference}

    return [model | names(model) for model in models]


def find(models: Sequence[_Model], reference: str) -> _Model | None:
    """Find a model by NAME, NAME:VERSION, its title, or the start of its checksum.

    `@` and the start of the checksum may follow a name.
    """
    name, _, start = reference.rpartition("@")

    def fits(model: _Model) -> bool:
        names = _spellings(model)
        shortest = _SHORTEST_AFTER_NAME if name in names else _SHORTEST_ALONE
        has_checksum = len(start) >= shortest and model["checksum"].startswith(start.lower())
        return reference in (*names, title(model)) or (has_checksum and name in (*names, ""))

    # Whatever the others are called, a whole checksum names one model.
    found = [m for m in models if m["checksum"] == reference] or list(filter(fits, models))
    if len(found) > 1:
        choices = (
            f"{m['reference']}, made {m['created'][:19].replace('T', ' ')}"
            + (f", the {m['role']} model" if m.get("role") else "")
            for m in found
        )
        raise Refusal(
            "ambiguous-model", f"That could be: {'; '.join(choices)}.", "Give one of these names."
        )
    return found[0] if found else None
