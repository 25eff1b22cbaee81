"""What a user sends is checked against its type, and refused if it does not fit."""

from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from nacrad import Refusal
from nacrad.refusal import problems

_Given = TypeVar("_Given")


def checked(kind: type[_Given], given: object) -> _Given:
    try:
        return TypeAdapter(kind).validate_python(given)
    except ValidationError as error:
        raise Refusal(
            "bad-request", f"It is not valid ({problems(error)}).", "Correct it."
        ) from error
