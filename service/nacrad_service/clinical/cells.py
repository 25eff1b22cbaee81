"""This module reads one cell of a table, a form or a request."""

import re
from collections.abc import Mapping
from datetime import date, timedelta

from nacrad import clinical
from nacrad.clinical import Variable, bad_value, canonical_class
from nacrad_service.clinical.dates import Order, parse_date
from nacrad_service.clinical.entries import TREATMENT_START

_SIDES = {
    **dict.fromkeys(("l", "lt", "left", "left breast"), "left"),
    **dict.fromkeys(("r", "rt", "right", "right breast"), "right"),
}
_LONGEST = 64


def names_to_enter(variables: Mapping[str, Variable]) -> list[str]:
    """Return the names that a user may give a value for. Age always comes from the images."""
    return [name for name in (*variables, TREATMENT_START) if name != "age"]


def clinical_value(
    name: str, cell: str, variables: Mapping[str, Variable], order: Order | None = None
) -> str | None:
    """Return the value in one spelling, so that saying the same again changes nothing."""
    if clinical.is_withdrawal(cell):
        return None
    if name == TREATMENT_START:
        return parse_date(cell, order).isoformat()
    if name not in variables:
        return _free_text(name, cell)
    return variables[name].canonical(cell)


def outcome_value(name: str, cell: str) -> str | None:
    if clinical.is_withdrawal(cell):
        return None
    return canonical_class(_free_text(name, cell))


def _free_text(name: str, cell: str) -> str:
    if max(len(name), len(cell.strip())) > _LONGEST or not (name + cell.strip()).isprintable():
        raise bad_value(
            f"{name[:_LONGEST]} or its value is too long, or not on one line.",
            f"Keep each to {_LONGEST} characters.",
        )
    return cell.strip().casefold()


def side_of(cell: str) -> str | None:
    spelling = re.sub(r"[.\s]+", " ", cell.casefold()).strip()
    if spelling in _SIDES or spelling in clinical.UNSTATED:
        return _SIDES.get(spelling)
    raise bad_value(f"{cell[:40]!r} is not a side.", "Give left or right, one row for each breast.")


def past(day: date) -> str:
    if day > date.today() + timedelta(days=1):
        raise bad_value(f"The date {day} is in the future.", "Correct it.")
    return day.isoformat()
