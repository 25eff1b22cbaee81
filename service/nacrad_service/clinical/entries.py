"""An entry states one thing of a patient: a value, the start of treatment, or an outcome."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from nacrad.imaging.segmentations.lesion_rules import are_both_breasts

TREATMENT_START = "treatment_start"
Kind = Literal["clinical", "outcome"]


@dataclass(frozen=True)
class Entry:
    kind: Kind
    name: str
    value: str | None  # None: equivocal, or no longer known
    side: str | None = None
    date: str | None = None  # ISO
    source: str = "supplied"
    entered: str = ""  # the ISO date on which it was entered
    note: str = ""  # what a reader should know beside the value, such as "low" or "equivocal"
    written: str = ""  # the cell as it was given

    @property
    def takes_back(self) -> bool:
        """Tell whether it only says "unknown". An equivocal finding is a finding."""
        return self.value is None and not self.note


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


class PatientKey(NamedTuple):
    """An ID names a patient only together with its issuer."""

    id: str
    issuer: str
