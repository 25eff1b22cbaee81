"""A span holds the lowest and the highest number that a cell such as `<1%` or `10-20` can mean."""

import math
import re
from typing import NamedTuple

from nacrad.clinical.words import plain

NUMBER = r"(?:\d+(?:\.\d+)?|\.\d+)"
_SIGNED = rf"-?{NUMBER}(?:e[-+]?\d+)?"
_LIMITS = {
    **dict.fromkeys(("<", "below", "less than", "under"), "<"),
    **dict.fromkeys((">", "above", "more than", "greater than", "over"), ">"),
    "<=": "<=",
    ">=": ">=",
    "at least": ">=",
}
_LIMIT = "|".join(sorted(_LIMITS, key=len, reverse=True))
PERCENTAGE = rf"(?:(?:{_LIMIT}) ?|{NUMBER} ?%? ?(?:-|to) ?)?{NUMBER} ?%"
_SPAN = re.compile(
    rf"(?:({_LIMIT}) ?)?({_SIGNED}) ?%?(?: ?(?:-|to) ?({NUMBER}) ?%?|( ?\+{{1,3}}| or more))?"
)
_TOP_SCORE = 3


class NumberSpan(NamedTuple):
    low: float
    high: float


def span_of(cell: str) -> NumberSpan | None:
    """Read a figure such as 15, 15%, 2+, <1%, >90%, 10-20% or "14 or more"."""
    if not (found := _SPAN.fullmatch(plain(cell))):
        return None
    limit, value, other, more = _LIMITS.get(found[1]), float(found[2]), found[3], found[4]
    if not math.isfinite(value) or (limit and (other or more)):
        return None
    # 2+ is a score, and 50+ a lower limit.
    if more and (value > _TOP_SCORE or "+" not in more):
        limit = ">="
    low, high = {
        "<": (-math.inf, math.nextafter(value, -math.inf)),
        "<=": (-math.inf, value),
        ">": (math.nextafter(value, math.inf), math.inf),
        ">=": (value, math.inf),
    }.get(limit or "") or sorted((value, float(other or value)))
    return NumberSpan(low, high)


def bare_number(cell: str) -> float | None:
    """Return the number of a cell that holds nothing else."""
    text = plain(cell)
    is_number = re.fullmatch(rf"\+?{_SIGNED}\.?", text)
    number = float(text.removesuffix(".")) if is_number else math.nan
    return number if math.isfinite(number) else None
