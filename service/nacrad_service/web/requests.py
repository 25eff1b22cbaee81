"""This module reads what a request sends, and refuses what is not valid."""

from typing import Any, TypeVar

from flask import abort, request
from pydantic import TypeAdapter, ValidationError

from nacrad import Refusal
from nacrad.refusal import problems

_MAX_JSON_BYTES = 10 << 20
_Given = TypeVar("_Given")


def checked(kind: type[_Given], given: object) -> _Given:
    try:
        return TypeAdapter(kind).validate_python(given)
    except ValidationError as error:
        raise Refusal(
            "bad-request", f"It is not valid ({problems(error)}).", "Correct it."
        ) from error


def json_body() -> Any:
    request.max_content_length = _MAX_JSON_BYTES
    try:
        return request.get_json()
    except RecursionError:
        abort(400, "The JSON is nested too deeply.")
