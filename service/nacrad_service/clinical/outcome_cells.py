"""This module reads an outcome's cells: as a class of a known endpoint, or as its measure."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from nacrad import Refusal
from nacrad.clinical import bad_value
from nacrad.clinical.faults import quoted
from nacrad.clinical.measures import OutcomeMeasure, marker_measure
from nacrad.clinical.outcomes import (
    YES_AND_NO,
    ModelEndpoint,
    outcome_in_words,
    stored_figure,
    yes_or_no_of,
)
from nacrad.clinical.spans import bare_number, span_of
from nacrad.clinical.words import plain
from nacrad_service.clinical.cells import free_text
from nacrad_service.clinical.entries import Entry


@dataclass(frozen=True)
class OutcomeReader:
    """An outcome that no model predicts is a yes or a no, unless it `is_free`."""

    name: str
    endpoints: list[ModelEndpoint] = field(default_factory=list)  # whose class it states
    measures: list[OutcomeMeasure] = field(default_factory=list)
    is_free: bool = False
    column_unit: str | None = None  # of the bare sizes in a table

    @property
    def unit(self) -> str | None:
        """Return the unit that a form shows."""
        return next((each.unit or "mm" for each in self.measures if each.is_size), None)

    @property
    def is_predicted(self) -> bool:
        return bool(self.endpoints or self.measures)

    @property
    def choices(self) -> list[str]:
        """Return its classes in words, without those that only repeat an earlier endpoint's."""
        if not self.is_predicted:
            return list(reversed(YES_AND_NO))
        stored = (self._class(c) or c for each in self.endpoints for c in reversed(each.choices))
        found = list(dict.fromkeys(map(outcome_in_words, stored)))
        if all(map(str.isdecimal, found)):
            return sorted(found, key=int)
        return sorted(found) if len(found) > 2 else found

    def like(self, values: Sequence[str]) -> "OutcomeReader":
        """Return a reader that also takes other text, if no model says what these values can be.

        A stored 1.0 or 0.0 is a figure, since yes and no are stored in words.
        """
        is_other = any(yes_or_no_of(self.name, v) is None or v.endswith(".0") for v in values)
        return replace(self, is_free=is_other and not self.is_predicted)

    def doubts(self, cells: Sequence[str]) -> dict[str, Refusal]:
        return {text: why for each in self.measures for text, why in each.doubts(cells).items()}

    def read(self, cell: str) -> str:
        """Return the value as it is stored."""
        if self.is_free:
            if (marker := marker_measure(self.name, -math.inf)).unit and span_of(cell):
                marker.read(cell)  # This refuses an impossible percentage.
            return stored_figure(free_text(cell))
        if self.measures and (span_of(cell) or not self.endpoints):
            return self._measure(cell)
        if found := self._class(cell):
            return found
        remedy = f"Give one of: {', '.join(self.choices)}."
        if not self.is_predicted:
            remedy = "Give yes or no, or import other classes with --outcome."
        raise bad_value(f"{quoted(cell)} is not a class of {self.name}.", remedy)

    def _class(self, cell: str) -> str | None:
        if self.is_predicted:
            return next(filter(None, (each.choice_of(cell) for each in self.endpoints)), None)
        meaning = yes_or_no_of(self.name, cell)
        return None if meaning is None else YES_AND_NO[meaning]

    def _measure(self, cell: str) -> str:
        """A range is stored if it settles the class for any model. The others pass it over."""
        refusals = []
        for measure in self.measures:
            try:
                span = measure.read(cell, self.column_unit)
                if measure.is_size:
                    return f"{span.low:.12g} mm"
            except Refusal as refusal:
                refusals.append(refusal)
        if len(refusals) == len(self.measures):
            raise bad_value(refusals[0].cause, refusals[0].remedy)
        text = free_text(plain(cell))
        if (number := bare_number(text.removesuffix("%"))) is None:
            return text
        is_percent = "%" in text or self.measures[0].kind in ("reduction", "cellularity")
        return stored_figure(f"{number:.12g}{'%' * is_percent}")


def respelt(entries: Sequence[Entry], names: Mapping[str, str]) -> list[Entry]:
    """Rename outcomes, so that those entered under several spellings of one name compete."""
    return [
        replace(e, name=names[e.name])
        if e.kind == "outcome" and names.get(e.name, e.name) != e.name
        else e
        for e in entries
    ]
