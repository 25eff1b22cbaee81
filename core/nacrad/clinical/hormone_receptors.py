"""This module reads ER and PR by the ASCO/CAP guideline of 2020.

Staining of 1% of the nuclei or more is positive, and ER of 1 to 10% is low. Each phrase of a cell
allows some degrees of staining. The cell is read if those that all allow lie on one side of 1%.
"""

import re
from collections.abc import Sequence
from enum import Flag, auto

from nacrad.clinical.phrases import FILLER, ClinicalValue, Coding, Phrases, Unreadable, WrittenCell
from nacrad.clinical.spans import NUMBER, PERCENTAGE, NumberSpan, span_of
from nacrad.clinical.words import NEGATIVE, POSITIVE, binary_value, plain

LOW = "low"
# A bare number above this is no Allred score, and no percentage of a low result.
HIGHEST_LOW = 10


class Staining(Flag):
    NONE = auto()
    UNDER_ONE = auto()
    LOW = auto()
    HIGH = auto()
    NEGATIVE = NONE | UNDER_ONE
    POSITIVE = LOW | HIGH
    SOME = UNDER_ONE | POSITIVE
    ANY = NONE | SOME


_NAMES = {
    "er": r"er|re|o?estrogen(?: receptors?)?",
    "pr": r"pg?r|rp|progesterone(?: receptors?)?",
    "hr": r"hr|hormone receptors?",
}
ALLRED_PARTS = r"([0-5]) ?\+ ?([0-5])"
# These words say nothing of the tumour. Other quick scores than Allred's have other tops.
_ASIDES = (
    r"internal controls?[ :]*(?:positive|present)|(?:with |(?<=\())positive internal controls?"
    r"|(?<=% )positive (?:tumou?r )?(?:cells|nuclei)|quick ?score(?=[ :=(]*\d ?/ ?8)|a(?= \d)"
)
# In ER-90% the dash is no minus. In ER-5% it could be one, by an older cut-off.
_JOINING_DASH = r"-(?=(?:1[1-9]|[2-9]\d|100) ?%)"
_PHRASES = {
    name: Phrases(
        percentage=PERCENTAGE,
        parts=rf"(?:allred(?: score)?[ :=(]*)?{ALLRED_PARTS}(?: ?= ?(\d)(?: ?/ ?8)?)?",
        scored=rf"(allred|h[ -]?score|irs|remmele)(?:[ -]score)?[ :=(]*({NUMBER})"
        r"(?: ?/ ?(8|12|300))?(?!\+| ?%)",
        out_of=rf"({NUMBER}) ?/ ?(8|12|300)(?: \(?(allred|h[ -]?score|irs))?",
        intensity=r"(?:(?:weak|moderate)(?:ly)? to )?(?:strong|moderate|weak)(?:ly)?|intermediate"
        r"|(?:low|high) intensity|[123]\+"
        r"|stark|schwach|ma(?:e)?ssig|forte?|faible|modere|fuerte|debil|moderad[oa]|diffuse(?:ly)?",
        number=NUMBER,
        none=r"no (?:nuclear )?(?:staining|expression)",
        low=r"low",
        filler=f"(?:{own})(?:{_JOINING_DASH})?|{_ASIDES}|{FILLER}",
        positive=rf"{POSITIVE}|\+{{1,3}}",
        negative=f"{NEGATIVE}|-",
    )
    for name, own in _NAMES.items()
}
_WORDS = {
    "intensity": Staining.SOME,
    "none": Staining.NONE,
    "low": Staining.LOW,
    "positive": Staining.POSITIVE,
    "negative": Staining.NEGATIVE,
}
_SCALES: dict[str, Coding] = {"8": "allred", "12": "irs", "300": "h-score"}
_SCALE_NAMES: dict[str, Coding] = {"a": "allred", "h": "h-score", "i": "irs", "r": "irs"}
_EXPECTED = "Give positive or negative, a percentage such as 90%, or a score such as Allred 7."


def read(name: str, cells: Sequence[WrittenCell]) -> ClinicalValue:
    """Read all that is said of one receptor, such as a status and a percentage beside it."""
    said = [phrase for cell in cells for phrase in _said(name, cell)]
    allowed = Staining.ANY
    for _, staining in said:
        allowed &= staining
    if not allowed:
        raise Unreadable(
            "contradicts itself, as 1% or more is positive and 1 to 10% is low",
            "Check the report, and give what it finds.",
        )
    if allowed in Staining.POSITIVE:
        return ClinicalValue(1.0, LOW if allowed == Staining.LOW and name == "er" else "")
    # "Negative (<10%)" follows an older cut-off.
    is_open = any(kind == "percentage" and Staining.LOW in found for kind, found in said)
    if is_open or allowed not in Staining.NEGATIVE:
        raise Unreadable(
            "is ambiguous: it could lie on either side of 1%",
            "Give the percentage of stained nuclei, or positive or negative.",
        )
    return ClinicalValue(0.0)


def _said(name: str, cell: WrittenCell) -> list[tuple[str, Staining]]:
    text = plain(cell.text)
    if not text[:1].isdigit() and (status := binary_value(text)) is not None:
        return [("word", Staining.POSITIVE if status else Staining.NEGATIVE)]
    if cell.coding == "percent" and re.fullmatch(PERCENTAGE, f"{text}%"):
        text += "%"
    phrases = _PHRASES[name].split(text) or []
    # Two bare numbers, as in 20/30, are a figure on some other scale.
    if sum(kind == "number" for kind, _ in phrases) > 1:
        phrases = []
    said = [
        (kind, _WORDS.get(kind) or _figure(kind, match, cell.coding)) for kind, match in phrases
    ]
    if not said or not all(staining for _, staining in said):
        raise Unreadable(f"is not a value of {name}", _EXPECTED)
    return said


def _figure(kind: str, match: re.Match[str], coding: Coding | None) -> Staining:
    """Return the staining that a figure allows, which is none at all if it is off its scale."""
    if kind == "percentage":
        span = span_of(match[0])
        return _percentage(span) if span else Staining(0)
    if kind == "parts":
        return _allred_parts(int(match[1]), int(match[2]), match[3])
    if kind == "number":
        return _number(float(match[0]), coding)
    named, value, top = match.groups() if kind == "scored" else match.group(3, 1, 2)
    scales = {_SCALE_NAMES[named[0]] if named else None, _SCALES.get(top)} - {None}
    return _number(float(value), scales.pop()) if len(scales) == 1 else Staining(0)


def _percentage(span: NumberSpan) -> Staining:
    low, high = span
    if low > 100 or 100 < high < float("inf"):
        return Staining(0)
    return (
        _if(low <= 0 <= high, Staining.NONE)
        | _if(low < 1 and high > 0, Staining.UNDER_ONE)
        | _if(low <= HIGHEST_LOW and high >= 1, Staining.LOW)
        | _if(high > HIGHEST_LOW, Staining.HIGH)
    )


def _if(condition: bool, staining: Staining) -> Staining:
    return staining if condition else Staining(0)


def _allred_parts(proportion: int, intensity: int, total: str | None) -> Staining:
    """The proportion scores 1 under 1%, and 2 up to 10%. An intensity scores at most 3."""
    if intensity > 3:
        proportion, intensity = intensity, proportion
    is_sum = int(total or proportion + intensity) == proportion + intensity
    is_possible = is_sum and intensity <= 3 and bool(proportion) == bool(intensity)
    found = (Staining.NONE, Staining.UNDER_ONE, Staining.LOW, Staining.POSITIVE, Staining.HIGH)
    return _if(is_possible, found[min(proportion, 4)])


def _number(value: float, coding: Coding | None) -> Staining:
    if value == 0:
        return Staining.NEGATIVE
    if coding in ("percent", "fraction"):
        percent = round(100 * value, 9) if coding == "fraction" else value
        return _percentage(NumberSpan(percent, percent))
    if coding == "allred":
        return _if(value.is_integer() and value <= 8, _allred_total(value))
    if coding == "h-score":
        # It is the percentage times an intensity of 1 to 3.
        return _if(value <= 300, _percentage(NumberSpan(value / 3, min(value, 100))))
    if coding == "irs":
        # Up to 3, its proportion may be the lowest, which is anything under 10%.
        is_score = value.is_integer() and value <= 12
        return _if(is_score, Staining.POSITIVE if value > 3 else Staining.SOME)
    # As a status, as 1% and as the fraction for 100%, a 1 is positive.
    if value == 1 or coding == "status":
        return _if(value == 1, Staining.POSITIVE)
    if HIGHEST_LOW < value <= 100:
        return Staining.HIGH
    raise Unreadable(
        "is ambiguous: a bare number could be a percentage, a fraction or a score",
        "Write it as in 5% or Allred 5, or declare the coding as percent, fraction, allred, "
        "h-score or irs.",
    )


def _allred_total(total: float) -> Staining:
    if total <= 2:
        return Staining.NEGATIVE
    if total <= 4:
        return Staining.SOME if total == 4 else Staining.UNDER_ONE | Staining.LOW
    return Staining.POSITIVE if total <= 6 else Staining.HIGH
