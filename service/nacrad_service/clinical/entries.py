"""One statement about a patient: a clinical value, the start of treatment, or an outcome."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Literal, NamedTuple

from nacrad import Refusal, clinical
from nacrad.clinical import Variable, canonical_class
from nacrad_service.clinical.dates import parse_date

TREATMENT_START = "treatment_start"
Kind = Literal["clinical", "outcome"]
# These take back what was known. Other spellings of a missing value say nothing.
_WITHDRAWALS = ("equivocal", "unknown")
_NOT_YET = {"pending", "awaited", "tbd", "not done", "not available", "not assessed"}
_SIDES = {
    **dict.fromkeys(("l", "lt", "left", "left breast"), "left"),
    **dict.fromkeys(("r", "rt", "right", "right breast"), "right"),
}
_LONGEST = 64


@dataclass(frozen=True)
class Entry:
    kind: Kind
    name: str
    value: str | None  # None: equivocal, or no longer known
    side: str | None = None
    date: str | None = None  # ISO
    source: str = "supplied"
    entered: str = ""  # the ISO date on which it was


@dataclass(frozen=True)
class Chart:
    """A patient's entries, in the order in which they were made, and what her other cases show."""

    entries: Sequence[Entry] = ()
    sides: frozenset[str | None] = frozenset()  # of her lesions
    last_scan: str = ""  # as DICOM writes a date

    def with_sides(self, sides: Iterable[str | None]) -> "Chart":
        return replace(self, sides=self.sides | set(sides))

    @property
    def is_bilateral(self) -> bool:
        return {"left", "right"} <= {*self.sides, *(entry.side for entry in self.entries)}


def bad_value(cause: str, remedy: str) -> Refusal:
    return Refusal("bad-clinical-value", cause, remedy)


def says_nothing(cell: str) -> bool:
    spelling = cell.strip().casefold()
    return spelling in clinical.MISSING | _NOT_YET and spelling not in _WITHDRAWALS


def clinical_value(name: str, cell: str, variables: Mapping[str, Variable]) -> str | None:
    """In one spelling, so that saying the same again changes nothing."""
    if cell.strip().casefold() in _WITHDRAWALS:
        return None
    if name == TREATMENT_START:
        return parse_date(cell).isoformat()
    if name not in variables:
        return _free_text(name, cell)
    variable = variables[name]
    if variable.unit == "mm" and (
        size := re.fullmatch(r"(\d+\.?\d*) ?([cm])m", cell.strip().lower())
    ):
        cell = str(float(size[1]) * (10 if size[2] == "c" else 1))
    if math.isnan(number := variable.parse(cell)):
        return None
    return variable.show(number) if variable.type in ("binary", "category") else f"{number:.12g}"


def outcome_value(name: str, cell: str) -> str | None:
    if cell.strip().casefold() in _WITHDRAWALS:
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
    if spelling in _SIDES or spelling in clinical.MISSING:
        return _SIDES.get(spelling)
    raise bad_value(f"{cell[:40]!r} is not a side.", "Give left or right, one row for each breast.")


def past(day: date) -> str:
    if day > date.today() + timedelta(days=1):
        raise bad_value(f"The date {day} is in the future.", "Correct it.")
    return day.isoformat()


class PatientKey(NamedTuple):
    id: str
    issuer: str
