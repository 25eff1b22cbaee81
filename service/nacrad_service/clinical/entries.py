"""An entry states one thing of a patient: a value, the start of treatment, or an outcome."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Literal, NamedTuple

from nacrad import clinical
from nacrad.clinical import Variable, bad_value, canonical_class
from nacrad.imaging.segmentations.lesion_rules import are_both_breasts
from nacrad_service.clinical.dates import Order, parse_date

TREATMENT_START = "treatment_start"
Kind = Literal["clinical", "outcome"]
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
    entered: str = ""  # the ISO date on which it was entered


@dataclass(frozen=True)
class Chart:
    """A chart holds a patient's entries, the oldest first, and what her cases show."""

    entries: Sequence[Entry] = ()
    sides: frozenset[str | None] = frozenset()  # of her lesions
    last_scan: str = ""  # as DICOM writes a date

    @classmethod
    def of(cls, entries: Sequence[Entry], cases: Sequence[tuple[str, str]]) -> "Chart":
        """Each case is given by its study's date, and by its sides with spaces between them."""
        sides = frozenset(side for _, found in cases for side in found.split())
        return cls(entries, sides, max((day for day, _ in cases), default=""))

    def with_sides(self, sides: Iterable[str | None]) -> "Chart":
        return replace(self, sides=self.sides | set(sides))

    @property
    def is_bilateral(self) -> bool:
        return are_both_breasts([*self.sides, *(entry.side for entry in self.entries)])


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


class PatientKey(NamedTuple):
    """An ID names a patient only together with its issuer."""

    id: str
    issuer: str
