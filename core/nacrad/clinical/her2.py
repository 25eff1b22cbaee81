"""This module reads HER2 by the ASCO/CAP guideline of 2018.

Scores of 0 and 1+ are negative, and 3+ is positive. A 2+ follows its in situ hybridisation (ISH),
and is equivocal without one.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from nacrad.clinical.phrases import (
    EQUIVOCAL_VALUE,
    FILLER,
    ClinicalValue,
    Coding,
    Phrases,
    Unreadable,
    WrittenCell,
)
from nacrad.clinical.spans import NUMBER, PERCENTAGE, span_of
from nacrad.clinical.words import NEGATIVE, POSITIVE, UNDECIDED, binary_value, plain

_METHOD = r"(?:f|c|s|d|dd|d-d)?ish|in situ hybridi[sz]ation"
_THEN = r"(?:[ :=(]|(?<= )-(?= \S)|-(?=[a-z]{3}))*"
_AMPLIFIED = r"amplified|amplification|amplifiziert|amplifiee?|amplifica[dt][oa]|amp"
_NOT_AMPLIFIED = (
    rf"(?:not?|non|un|nicht|pas|(?:{NEGATIVE}) for)[ -]?(?:{_AMPLIFIED})"
    r"|amplification not detected"
)
_PHRASES = Phrases(
    ratio=rf"(?:her2 ?[/:] ?cep ?17(?: ratio)?|ratio)[ :=]*({NUMBER})",
    copies=rf"(?:copy number|copies)[ :=]*({NUMBER})|({NUMBER}) (?:copies|signals)"
    r"(?:(?: per |/)cell)?",
    group=r"group ([1-5])",
    not_amplified=rf"{_NOT_AMPLIFIED}|(?:{_METHOD}){_THEN}(?:{_NOT_AMPLIFIED})",
    amplified=rf"(?:(?:{POSITIVE}) for )?(?:{_AMPLIFIED})(?: detected)?",
    ish_positive=rf"(?:{_METHOD}){_THEN}(?:{POSITIVE}|\+)",
    ish_negative=rf"(?:{_METHOD}){_THEN}(?:{NEGATIVE}|-(?! ?[a-z\d]))",
    ish_open=rf"(?:{_METHOD}){_THEN}(?:{UNDECIDED}|pending|awaited|not (?:done|performed))",
    method=_METHOD,
    percentage=PERCENTAGE,
    score=r"0 ?(?:[-/]|or|to) ?(1) ?\+|(3)\+\+\+|(2)\+\+|([0-3]) ?\+|"
    r"(?:score|ihc)[ :=]*([0-3])(?! ?[-+/] ?1| ?\+)",
    pluses=r"\+{2,3}",
    number=NUMBER,
    low=r"(?:ultra[ -]?)?low",
    undecided=UNDECIDED,
    filler=rf"(?:her-?2|her 2(?!\+))(?:[/ -]?neu)?|(?:c-?)?erb-?b-?2|{FILLER}",
    positive=rf"{POSITIVE}|\+(?!\+)|overexpress(?:ed|ion)",
    negative=f"{NEGATIVE}|-",
)
_RESULTS = {
    "not_amplified": ("ish", 0),
    "ish_negative": ("ish", 0),
    "amplified": ("ish", 1),
    "ish_positive": ("ish", 1),
    "positive": ("status", 1),
    "negative": ("status", 0),
}
_EQUIVOCAL_SCORE = 2
_AMPLIFIED_RATIO = 2
# Groups 2 to 4 of a dual-probe ISH are positive from these scores upwards.
_LEAST_SCORE = {2: 3, 3: 2, 4: 3}


def _not_understood() -> Unreadable:
    return Unreadable(
        "is not a value of her2",
        "Give positive or negative, or 0, 1+, 2+ or 3+ with any ISH result, as in "
        "2+ ISH amplified.",
    )


def _contradiction() -> Unreadable:
    return Unreadable(
        "contradicts itself: its words, its score and its ISH result do not agree",
        "Give only the status that the pathologist concluded.",
    )


def read(cells: Sequence[WrittenCell]) -> ClinicalValue:
    """Read all that is said of HER2, such as a score and the ISH result beside it."""
    found = defaultdict[str, set[float]](set)
    is_concluded = False  # A status in a cell of its own is final, and may rest on an unstated ISH.
    for facts in map(_said, cells):
        is_concluded |= [kind for kind, _ in facts] == ["status"]
        for kind, value in facts:
            found[kind].add(value)
    if any(len(values) > 1 for values in found.values()):
        raise _contradiction()
    said = {kind: values.pop() for kind, values in found.items()}
    score, ish = said.get("score"), _ish_result(said)
    # A score of 2+ or 3+ needs staining in over 10% of the cells.
    if "percentage" in said and (score is None or (score > 1 and said["percentage"] <= 10)):
        raise _not_understood()
    by_score = None if score in (None, _EQUIVOCAL_SCORE) else float(score == 3)
    by_tests = {by_score, ish, 0.0 if "low" in said else None} - {None}
    results = by_tests | ({said.get("status")} - {None})
    if len(results) > 1 or ("undecided" in said and by_score is not None):
        raise _contradiction()
    is_open = score is not None or said.keys() & {"undecided", "ish_open"}
    if results and is_open and not (by_tests or is_concluded):
        raise Unreadable(
            "is ambiguous: an equivocal finding is settled only by its ISH result",
            "Add that result, as in 2+ ISH not amplified, or give only the final status.",
        )
    return ClinicalValue(results.pop()) if results else EQUIVOCAL_VALUE


def _said(cell: WrittenCell) -> list[tuple[str, float]]:
    text = plain(cell.text)
    is_word = not text[:1].isdigit() or cell.coding == "status"
    if is_word and (status := binary_value(text)) is not None:
        return [("ish" if cell.is_ish else "status", status)]
    phrases = _PHRASES.split(text) or []
    kinds = {kind for kind, _ in phrases}
    if cell.is_ish and kinds & {"number", "score", "pluses", "low"}:
        raise Unreadable(
            "is not an ISH result",
            "Give amplified or not amplified, or declare 0 and 1 as the coding status.",
        )
    said = [fact for kind, match in phrases for fact in _facts(kind, match, cell.coding)]
    # In "negative by FISH", the word is the result of the ISH.
    has_result = any(kind in ("ish", "ratio", "copies", "group") for kind, _ in said)
    if cell.is_ish or ("method" in kinds and not has_result):
        if not has_result and not kinds & {"positive", "negative", "undecided", "ish_open"}:
            raise _not_understood()
        renamed = {"status": "ish", "undecided": "ish_open"}
        said = [(renamed.get(kind, kind), value) for kind, value in said]
    # An awaited ISH says nothing by itself.
    if not said or (kinds == {"ish_open"} and not re.search(UNDECIDED, text) and not cell.is_ish):
        raise _not_understood()
    return said


def _facts(kind: str, match: re.Match[str], coding: Coding | None) -> Iterator[tuple[str, float]]:
    if kind in _RESULTS:
        yield _RESULTS[kind]
    elif kind in ("ratio", "copies", "group", "score"):
        yield kind, float(next(filter(None, match.groups())))
    elif kind == "pluses":
        yield "score", len(match[0])
    elif kind == "percentage":
        yield kind, span.high if (span := span_of(match[0])) else 0
    elif kind == "number":
        yield "score", _bare_score(float(match[0]), coding)
    elif kind != "method":
        yield kind, 1


def _bare_score(value: float, coding: Coding | None) -> float:
    if coding == "status":
        raise Unreadable("is not a status", "With the coding status, give 0 or 1.")
    if value not in (0, 1, 2, 3):
        raise _not_understood()
    if value == 1 and coding != "score":
        raise Unreadable(
            "is ambiguous: it could mean positive, or the score 1+, which is negative",
            "Write positive or 1+, or declare the coding of her2 as status or as score.",
        )
    return value


def _ish_result(said: dict[str, float]) -> float | None:
    """Return what the ISH found, from its word or else from its figures."""
    word, ratio, copies = said.get("ish"), said.get("ratio"), said.get("copies")
    group = said.get("group")
    if ratio is not None and copies is not None:
        if ratio >= _AMPLIFIED_RATIO:
            measured = 1 if copies >= 4 else 2
        else:
            measured = 3 if copies >= 6 else 4 if copies >= 4 else 5
        if group not in (None, measured):
            raise _contradiction()
        group = measured
    if group in (1, 5):
        by_figures = float(group == 1)
    elif group and "score" in said:
        by_figures = float(said["score"] >= _LEAST_SCORE[int(group)])
    elif word is None and (group, ratio, copies) != (None, None, None):
        raise Unreadable(
            "is ambiguous: these ISH figures do not settle the status",
            "Give amplified or not amplified, or the score with the ratio and the copy number.",
        )
    elif not group and ratio is not None:
        by_figures = float(ratio >= _AMPLIFIED_RATIO)
    elif not group and copies is not None and not 4 <= copies < 6:
        by_figures = float(copies >= 6)
    else:
        return None if word is None else float(word)
    if word not in (None, by_figures):
        raise _contradiction()
    return by_figures
