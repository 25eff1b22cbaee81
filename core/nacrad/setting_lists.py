"""A setting that is a list can be written as YAML, as JSON, or with commas between its items."""

import json
from typing import Any


def decoded(value: Any) -> Any:
    """Decode a text that is JSON, as an environment variable holds a nested setting."""
    is_json = isinstance(value, str) and value.lstrip().startswith(("{", "[{", '["'))
    return json.loads(value) if is_json else value


def listed(value: Any) -> Any:
    """Return the items of a setting, in whichever way it is written."""
    if isinstance(value := decoded(value), str):
        items = value.strip().removeprefix("[").removesuffix("]").split(",")
        return [item.strip() for item in items if item.strip()]
    return [value] if isinstance(value, dict) else value
