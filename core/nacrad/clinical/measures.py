"""These rules make an outcome's class from a measure, in training and in the service alike."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from nacrad.clinical.faults import quoted
from nacrad.clinical.phrases import Unreadable
from nacrad.clinical.sizes import millimetres, shared_unit
from nacrad.clinical.spans import NumberSpan, bare_number, span_of
from nacrad.clinical.words import letters_of, plain
from nacrad.refusal import Refusal

Classes = tuple[str, str]  # negative, positive
RESPONSE_CLASSES = "non-responder", "responder"
# In percent. A responder's tumour shrinks by more, or keeps at most this cellularity.
_REDUCTION, _CELLULARITY = 30, 5
# Other markers, and changes in these, can lie below 0 or above 100.
_PERCENTAGES = re.compile(
    r"(?:pre|post)?(?:ki67|mib1|s?tils?|(?:er|pg?r)(?=percent|pct))"
    r"(?:index|percent|percentage|pct|pre|post|baseline|before|after)*"
)


def bad_label(cause: str, remedy: str) -> Refusal:
    return Refusal("bad-label", cause, remedy)


@dataclass(frozen=True)
class OutcomeMeasure:
    """A measure is a marker with a cut-off, or one of the figures behind a response grade."""

    kind: Literal["marker", "reduction", "cellularity", "size before", "size after"]
    least: float = 0  # A marker is positive from this value upwards.
    unit: str | None = None  # of bare numbers, if the measure's name tells it

    @property
    def is_size(self) -> bool:
        return self.kind.startswith("size")

    @property
    def expected(self) -> str:
        return {
            "marker": "a percentage from 0 to 100" if self.unit else "a number, such as 15% or 2+",
            "reduction": "a percentage of at most 100",
            "cellularity": "a percentage from 0 to 100",
            "size before": "a size above 0, such as 25 mm",
            "size after": "a size of 0 or more, such as 25 mm",
        }[self.kind]

    def read(self, cell: str, unit: str | None = None) -> NumberSpan:
        """Return what the cell can mean. Refuse it unless that settles this measure's criterion.

        A size is returned in millimetres. `unit` is what the cells around a bare one show.
        """
        span = self._size(cell, self.unit or unit) if self.is_size else span_of(cell)
        if span is None:
            raise bad_label(f"{quoted(cell)} is not a number.", f"Give {self.expected}.")
        is_share = self.kind in ("reduction", "cellularity") or self.unit == "%"
        is_share |= "%" in cell and self.least <= 100
        may_be_negative = self.kind in ("marker", "reduction") and not self.unit
        if (
            (is_share and (span.low > 100 or 100 < span.high < math.inf))
            or (span.high < 0 and not may_be_negative)
            or (span.high == 0 and self.kind == "size before")
        ):
            raise bad_label(f"{quoted(cell)} is an impossible value.", f"Give {self.expected}.")
        if self.is_met(span.low) != self.is_met(span.high):
            limit = {"reduction": _REDUCTION, "cellularity": _CELLULARITY}.get(
                self.kind, self.least
            )
            cause = f"{quoted(cell)} could lie on either side of {limit:g}."
            raise bad_label(cause, "Give one value, or leave it empty.")
        return span

    def _size(self, cell: str, unit: str | None) -> NumberSpan | None:
        try:
            size = millimetres(cell, unit)
        except Unreadable as fault:
            raise bad_label(fault.cause(cell), fault.remedy) from None
        return NumberSpan(size, size) if size is not None and math.isfinite(size) else None

    def is_met(self, value: float) -> bool:
        if self.kind == "marker":
            return value >= self.least
        return value <= _CELLULARITY if self.kind == "cellularity" else value > _REDUCTION

    def doubts(self, cells: Sequence[str]) -> dict[str, Refusal]:
        """Return the cells that their column puts in doubt, by their plain spelling."""
        if self.is_size or (self.kind == "marker" and self.least < 1):
            return {}
        numbers = [(plain(cell), n) for cell in cells if (n := bare_number(cell)) is not None]
        values = [n for _, n in numbers]
        spans = [span for span in map(span_of, cells) if span]
        if self.kind == "reduction" and len(spans) > 2:
            falling = [cell for cell in cells if (span := span_of(cell)) and span.high < 0]
            if len(falling) > sum(span.low > 0 for span in spans):
                cause = "Most values are negative, as a change in size would be."
                doubt = bad_label(cause, "Give a shrinkage as a positive percentage.")
                return dict.fromkeys(map(plain, falling), doubt)
        if max(map(abs, values), default=2) > 1:
            return {}
        # A spreadsheet that shows 35% holds 0.35. A 1 may also be a yes, unless it is a low score.
        is_score = self.kind == "marker" and self.least <= 3
        doubt = bad_label(
            "No bare number is above 1, so they look like fractions, or like yes and no.",
            "Write percentages with their sign, such as 35%, or give a cut-off in the same unit.",
        )
        return {text: doubt for text, n in numbers if n and not (is_score and n == 1)}


def marker_measure(name: str, least: float) -> OutcomeMeasure:
    is_percentage = _PERCENTAGES.fullmatch(letters_of(name.replace("%", "percent")))
    return OutcomeMeasure("marker", least, "%" if is_percentage and least <= 100 else None)


def cut_off_classes(least: float) -> Classes:
    return f"below {least:.12g}", f"{least:.12g} or more"


def cut_off_in(classes: Classes) -> float | None:
    """Return the cut-off in a model's classes, or None unless `cut_off_classes` named them."""
    least = bare_number(classes[0].removeprefix("below "))
    return least if least is not None and cut_off_classes(least) == tuple(classes) else None


def response_measures(size: Sequence[str], cellularity: str | None) -> dict[str, OutcomeMeasure]:
    """`size` names the reduction in percent, or the sizes before and after."""
    found = dict.fromkeys(size, OutcomeMeasure("reduction"))
    if len(size) == 2:
        found[size[0]] = OutcomeMeasure("size before", unit=_unit_in(size[0]))
        found[size[1]] = OutcomeMeasure("size after", unit=_unit_in(size[1]))
    return found | ({cellularity: OutcomeMeasure("cellularity")} if cellularity else {})


def _unit_in(name: str) -> str | None:
    found = re.search(r"(?<![a-z])[cm]m(?![a-z\d])", plain(name))
    return found[0] if found else None


def unit_of_sizes(
    measures: Mapping[str, OutcomeMeasure], cells: Mapping[str, Sequence[str]]
) -> str | None:
    """Return the unit that the sizes before and after share, if neither's name tells one."""
    bare = [cells[name] for name, each in measures.items() if each.is_size and not each.unit]
    return shared_unit(*bare) if len(bare) == 2 else None


def is_positive(found: Sequence[tuple[OutcomeMeasure, NumberSpan | None]]) -> bool | None:
    """Make the class from a patient's measures, or return None if a missing one could change it.

    Any criterion that is met suffices. For response, that makes grades 3 to 5 the responders.
    """
    values = {measure: span.low if span else math.nan for measure, span in found}
    sizes = {each.kind: values.pop(each) for each in list(values) if each.is_size}
    if sizes:
        before, after = sizes.get("size before", math.nan), sizes["size after"]
        # Rounded, so that 1.0 to 0.7 is 30% and no more.
        values[OutcomeMeasure("reduction")] = round(100 * (before - after) / before, 9)
    if any(measure.is_met(value) for measure, value in values.items()):
        return True
    return None if any(map(math.isnan, values.values())) else False
