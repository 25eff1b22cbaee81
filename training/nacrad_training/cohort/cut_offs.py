"""A cut-off turns a measured marker, such as ER in percent or a HER2 score, into an outcome."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nacrad import Refusal, clinical
from nacrad.arrays import Array
from nacrad_training.cohort.patients import Patients

_NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
# Pathologists write values such as 15, 15%, 2+, <1%, >90%, 10-20%.
_READING = re.compile(rf"(<=?|>=?)?({_NUMBER})%?(?:-({_NUMBER})%?|\+{{1,3}})?")
_TO_ASCII = str.maketrans({"\u2264": "<=", "\u2265": ">=", "\u2013": "-", ",": ".", " ": None})
_THOUSANDS = re.compile(r"[1-9],\d{3}\b")  # 1,234 could also have three decimals
_TOP_SCORE = 3
_OR_MORE = " or more"


@dataclass(frozen=True)
class CutOff:
    """A patient is positive from `least` upwards."""

    name: str
    least: float

    @staticmethod
    def stated_by(classes: tuple[str, str]) -> float | None:
        """Return the cut-off in a model's class names, or None unless `read` made those names."""
        least = classes[1].removesuffix(_OR_MORE)
        is_ours = classes[0] == f"below {least}" and re.fullmatch(_NUMBER, least)
        return float(least) if is_ours else None

    @property
    def columns(self) -> dict[str, str]:
        return {self.name: "--label"}

    @property
    def barred(self) -> Sequence[str]:
        return [self.name]

    def read(self, patients: Patients) -> tuple[Array, tuple[str, str]]:
        cells = patients.column(self.name, "--label")
        spans = np.array([self._span(*pair) for pair in zip(cells, patients.ids, strict=True)])
        low, high = spans.T
        # A spreadsheet that shows 35% holds 0.35.
        are_fractions = ((low > 0) & (low < 1)).any() and not (low > 1).any()
        if are_fractions and self.least >= 1 and not any("%" in cell for cell in cells):
            cause = f"No value of {self.name} is above 1, so they look like fractions."
            raise Refusal("bad-label", cause, "Give the cut-off in the same unit, such as 0.1.")
        labels = np.where(np.isnan(high), math.nan, low >= self.least)
        return labels, (f"below {self.least:.12g}", f"{self.least:.12g}{_OR_MORE}")

    def _span(self, cell: str, patient: str) -> tuple[float, float]:
        """Return the lowest and the highest value that the cell can mean."""
        if cell.casefold() in clinical.MISSING:
            return math.nan, math.nan
        cause = f"Column {self.name} holds {cell[:40]!r} for patient {patient}"
        reading = _READING.fullmatch(cell.casefold().translate(_TO_ASCII))
        if not reading or _THOUSANDS.search(cell):
            remedy = "A cut-off needs numbers, such as 15% or 2+; words go with --positive."
            raise Refusal("bad-label", f"{cause}.", remedy)
        value = float(reading[2])
        # 2+ is a score, and 50+ a lower limit.
        sign = ">=" if cell.endswith("+") and value > _TOP_SCORE else reading[1]
        low, high = {
            "<": (-math.inf, math.nextafter(value, -math.inf)),
            "<=": (-math.inf, value),
            ">": (value, math.inf),
            ">=": (value, math.inf),
        }.get(sign) or sorted((value, float(reading[3] or value)))
        if low < self.least <= high:
            cause += f", which could lie on either side of {self.least:g}."
            raise Refusal("bad-label", cause, "Give one value, or leave it empty.")
        return low, high
