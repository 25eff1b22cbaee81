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
from nacrad.clinical.words import NEGATIVE, POSITIVE, UNDECIDED, binary_value, is_yes_or_no, plain

_METHOD = r"(?:f|c|s|d|dd|d-d)?ish|in situ hybridi[sz]ation"
_THEN = r"(?:[ :=(]|(?<= )-(?= \S)|-(?=[a-z]{3}))*"
_AMPLIFIED = r"amplified|amplifiziert|amplifiee?|amplifica[dt][oa]|geamplificeerd"
# The noun names the test as often as its result.
_AMPLIFICATION = r"amplification|amplifikation|amplificacion|amplificatie|amp"
_NAME = rf"(?:{_METHOD}|{_AMPLIFICATION})"
_TEST = rf"{_NAME}(?:{_THEN}(?:by |for )?{_NAME})?(?: status| result)?{_THEN}"
_NOT_AMPLIFIED = (
    rf"(?:not?|non|un|nicht|keine|niet|geen|pas(?: d['\u2019])?|sans|sin|(?:{NEGATIVE}) for)[ -]?"
    rf"(?:{_AMPLIFIED}|{_AMPLIFICATION})(?: detected)?|{_TEST}not detected"
)
_AWAITED = r"pending|awaited"
_NOT_DONE = r"not (?:done|performed|indicated|required)"
NO_ISH_RESULT = re.compile(rf"(?:{_TEST})?(?:{_AWAITED}|{_NOT_DONE})")
_PHRASES = Phrases(
    ratio=rf"(?:her2 ?[/:] ?cep ?17(?: ratio)?|ratio)[ :=]*({NUMBER})",
    copies=rf"(?:copy number|copies)[ :=]*({NUMBER})|({NUMBER}) (?:copies|signals)"
    r"(?:(?: per |/)cell)?",
    group=r"group ([1-5])",
    not_amplified=rf"{_NOT_AMPLIFIED}|(?:{_METHOD}){_THEN}(?:{_NOT_AMPLIFIED})",
    amplified=rf"{_AMPLIFIED}|(?:{POSITIVE}) for (?:{_AMPLIFICATION})"
    rf"|(?:{_AMPLIFICATION}) detected",
    ish_positive=rf"{_TEST}(?:{POSITIVE}|\+)",
    ish_negative=rf"{_TEST}(?:{NEGATIVE}|-(?! ?[a-z\d]))",
    ish_open=rf"{_TEST}(?:{UNDECIDED}|{_AWAITED})",
    no_ish=rf"{_TEST}{_NOT_DONE}",
    amplification=rf"(?:{_AMPLIFICATION})(?! (?:status|result|score))",
    method=_METHOD,
    percentage=PERCENTAGE,
    score=r"0 ?(?:[-/]|or|to) ?(1) ?\+|(3)\+\+\+|(2)\+\+|([0-3]) ?\+|"
    r"(?:score|ihc)[ :=]*([0-3])(?! ?[-+/] ?1| ?\+)",
    signed=r"\+[123](?![+%])",
    plus=r"\(\+\)|(?:score|ihc)[ :=(]*\+(?![+\da-z])",
    pluses=r"\+{2,3}",
    number=NUMBER,
    low=r"(?:ultra[ -]?)?low",
    undecided=UNDECIDED,
    filler=r"(?:her-?2|her 2(?!\+))(?:[/ -]?neu)?(?:-(?=[0-3]\+))?|(?:c-?)?erb-?b-?2"
    rf"|dako|herceptest|{FILLER}",
    positive=rf"{POSITIVE}|\+(?!\+)|overexpress(?:ed|ion)",
    negative=f"{NEGATIVE}|-",
)
_RESULTS = {
    "not_amplified": ("ish", 0),
    "ish_negative": ("ish", 0),
    "amplified": ("ish", 1),
    "amplification": ("ish", 1),
    "ish_positive": ("ish", 1),
    "plus": ("status", 1),
    "positive": ("status", 1),
    "negative": ("status", 0),
}
_SCORES = {"number", "score", "signed", "pluses"}
_DOUBTS = {"undecided", "ish_open", "no_ish"}
# A word of doubt that is set off like this can be about the score, as in "Equivocal (2+), ...".
_SET_OFF = re.compile(
    rf"[a-z]+(?: ?[,;./)]| - |[ :(]+(?:(?:ihc|score)[ :]*)*\+?2| ?\((?:{_METHOD}))"
    rf"|(?<=2\+ )equivocal (?:{_METHOD})"
)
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


def _ish_in_doubt() -> Unreadable:
    return Unreadable(
        "is ambiguous: it does not say for certain what the ISH found",
        "Write the score with amplified, not amplified or ISH equivocal, or the score alone.",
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
    if ish is not None and said.keys() & {"ish_open", "no_ish"}:
        raise _ish_in_doubt()
    # A score of 2+ or 3+ needs staining in over 10% of the cells.
    if "percentage" in said and (score is None or (score > 1 and said["percentage"] <= 10)):
        raise _not_understood()
    by_score = None if score in (None, _EQUIVOCAL_SCORE) else float(score == 3)
    by_tests = {by_score, ish, 0.0 if "low" in said else None} - {None}
    results = by_tests | ({said.get("status")} - {None})
    if len(results) > 1 or ("undecided" in said and by_score is not None):
        raise _contradiction()
    # A negative result needs no ISH.
    doubts = _DOUBTS - {"no_ish"} if results == {0} else _DOUBTS
    is_open = score is not None or said.keys() & doubts
    if results and is_open and not (by_tests or is_concluded):
        raise Unreadable(
            "is ambiguous: an equivocal finding is settled only by its ISH result",
            "Add that result, as in 2+ ISH not amplified, or give only the final status.",
        )
    return ClinicalValue(results.pop()) if results else EQUIVOCAL_VALUE


def _said(cell: WrittenCell) -> list[tuple[str, float]]:
    text = plain(cell.text)
    phrases = _PHRASES.split(text) or []
    kinds = {kind for kind, _ in phrases}
    if cell.coding != "status":
        _check_signs(cell, kinds)
    is_word = not text[:1].isdigit() or cell.coding == "status"
    if is_word and (status := binary_value(text)) is not None:
        return [("ish" if cell.is_ish else "status", status)]
    if cell.is_ish and kinds & {*_SCORES, "low"}:
        raise Unreadable(
            "is not an ISH result",
            "Give amplified or not amplified, or declare 0 and 1 as the coding status.",
        )
    if "amplification" in kinds and kinds & {*_DOUBTS, "negative"}:
        raise _ish_in_doubt()
    said = [fact for kind, match in phrases for fact in _facts(kind, match, cell.coding)]
    # In "negative by FISH", the word is the result of the ISH.
    has_result = any(kind in ("ish", "ratio", "copies", "group") for kind, _ in said)
    renamed = {}
    if cell.is_ish or ("method" in kinds and not has_result):
        if not has_result and not kinds & {"positive", "plus", "negative", *_DOUBTS}:
            raise _not_understood()
        renamed["status"] = "ish"
    if cell.is_ish or ((has_result or renamed) and not _doubts_only_score(phrases, text)):
        renamed["undecided"] = "ish_open"
    # An awaited ISH says nothing by itself.
    if not said or NO_ISH_RESULT.fullmatch(text):
        raise _not_understood()
    return [(renamed.get(kind, kind), value) for kind, value in said]


def _check_signs(cell: WrittenCell, kinds: set[str]) -> None:
    """Refuse what is a result only under the coding status."""
    if cell.is_ish and is_yes_or_no(cell.text):
        raise Unreadable(
            "is ambiguous: it could say whether the ISH was done",
            "Write amplified or not amplified, or declare the coding of her2_ish as status.",
        )
    is_among_scores = cell.coding == "score" and plain(cell.text) == "+"
    if not cell.is_ish and ("plus" in kinds or is_among_scores):
        raise Unreadable(
            "is ambiguous: a lone + could mean positive, or 1+, which is negative",
            "Write positive or 1+.",
        )


def _doubts_only_score(phrases: Sequence[tuple[str, re.Match[str]]], text: str) -> bool:
    """Tell whether each word of doubt stands before all that is said of the ISH, and apart."""
    kinds = [kind for kind, _ in phrases]
    names_a_test = bool(_SCORES.intersection(kinds) or re.search(_METHOD, text))
    return all(
        names_a_test and _SCORES.issuperset(kinds[:place]) and _SET_OFF.match(text, match.start())
        for place, (kind, match) in enumerate(phrases)
        if kind == "undecided"
    )


def _facts(kind: str, match: re.Match[str], coding: Coding | None) -> Iterator[tuple[str, float]]:
    if kind in _RESULTS:
        yield _RESULTS[kind]
    elif kind in ("ratio", "copies", "group", "score"):
        yield kind, float(next(filter(None, match.groups())))
    elif kind == "pluses":
        yield "score", len(match[0])
    elif kind == "percentage":
        yield kind, span.high if (span := span_of(match[0])) else 0
    elif kind == "signed" and coding != "status":
        yield "score", float(match[0])
    elif kind in ("number", "signed"):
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
