"""This module reads from a header whether an image was taken after intravenous contrast."""

import functools
import re

from pydicom import Dataset

from nacrad.imaging.dicom import files as dicom
from nacrad.imaging.dicom.frames import Frame

ENHANCED, UNENHANCED, UNKNOWN = "enhanced", "unenhanced", "unknown"

_VEIN = r"IV|I V|INTRA ?VEN\w*|ENDOVEN\w*"
_MEDIUM = rf"CONTRAST[EO]?|KONTRAST\w*|KM|MDC|CM|CE|GADO?|GD|INJ(?:ECTION)?|{_VEIN}"
_NOT = r"NO|NON|NOT|WITHOUT|WO|OHNE|KEINE?|SANS|SIN|SEM|SENZA|ZONDER|BEZ"
_GUT = r"ORALE?|PO|P O|PER OS|RECTAL|REKTAL|ENTERAL"
_NATIVE = (
    r"NATI[VF][EO]?|UNENHANCED|NON ?ENHANCED|NON ?CON(?:TRAST)?|NCCT|NECT|PLAIN|BLANCO"
    r"|\w*(?:平扫|単純)\w*|БЕЗ КОНТРАСТА"  # noqa: RUF001
)


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b")


# These patterns apply to what `_plain` returns.
_BY_VEIN = _words(_VEIN)
_BY_GUT = _words(rf"{_GUT}|BARIUM|GASTROGRAFIN|GASTROVIEW|READI ?CAT|VOLUMEN|WATER")
_ASIDE = _words(rf"(?:{_NOT}) (?:(?:{_GUT})(?: (?:CONTRAST|KM))?|IONIC|REACTIONS?)")
_NO_AGENT = _words(rf"{_NOT}|{_NATIVE}|NONE|NIL|NEIN|AUCUNE?|GEEN|^N$|^0+(?: 0+)?(?: ?ML| ?CC)?$")
_PLACEHOLDER = re.compile(r"|N A|NA|UNKNOWN|ANONYM\w*|REMOVED|DEIDENTIFIED")
_BOTH = _words(
    r"(?:WITH|W|MIT|AVEC|CON|PRE)(?: AND| UND| ET| Y| OR| &)? (?:WITHOUT|WO|OHNE|SANS|SIN|POST)"
    r"|(?:WITHOUT|WO|OHNE|SANS|SIN)(?: AND| UND| ET| Y| THEN| &)? (?:WITH|W|MIT|AVEC|CON)|WWO"
)
_DESCRIBED_WITHOUT = _words(
    rf"(?:(?:{_NOT}|PRE|VOR) |PRE|NO)(?:{_MEDIUM})(?: (?:{_MEDIUM}))*|{_NATIVE}|(?:WITHOUT|WO)$"
)
_DESCRIBED_WITH = _words(
    rf"(?:WITH|W|MIT|NACH|AVEC|CON|COM|MET|POST|&) ?(?:{_MEDIUM})|& C|CECT|CONTRAST ENHANCED"
    r"|PORTAL VENOUS|(?:ARTERIAL|VENOUS|PORTAL) PHASE"
)
# Beside a denial, these words show that a description is of several phases.
_LATER_PHASE = _words(r"KM|CONTRAST[EO]?|POST|ARTERI\w*|VENOUS|VENÖS|VENOES|PORTAL\w*")
_AMOUNTS = ("ContrastBolusVolume", "ContrastBolusTotalDose", "ContrastFlowRate")


def contrast_of(header: Dataset, frame: Frame) -> str:
    """Return `ENHANCED`, `UNENHANCED` or `UNKNOWN`. Contrast in the gut enhances no lesion."""
    usages = frame.items("ContrastBolusUsageSequence")
    given = {dicom.optional_text(item, "ContrastBolusAgentAdministered") for item in usages}
    described = _described(dicom.optional_text(header, "SeriesDescription"))
    # Scanners copy a study's agent into the series that they took before the injection.
    if given == {"NO"} or described == UNENHANCED:
        return UNENHANCED
    recorded = {found for source in frame.attribute_sets(header) for found in _recorded(source)}
    if stated := (recorded | {described}) - {UNKNOWN}:
        return stated.pop() if len(stated) == 1 else UNKNOWN
    # A study with contrast may have series without, but a study without has no others.
    of_study = _described(dicom.optional_text(header, "StudyDescription"))
    return UNENHANCED if of_study == UNENHANCED else UNKNOWN


def _recorded(source: Dataset) -> set[str]:
    """Return what the contrast attributes say, which is two things if they disagree."""
    coded = {
        UNENHANCED if _agent(_route(item)) == UNENHANCED else _agent(_meaning(item) or "coded")
        for item in dicom.optional_items(source, "ContrastBolusAgentSequence")
    }
    name = dicom.optional_text(source, "ContrastBolusAgent")
    agent, route = _agent(name), _agent(_route(source))
    has_amount = any(re.search("[1-9]", dicom.optional_text(source, key)) for key in _AMOUNTS)
    if agent == UNENHANCED:
        if _BY_VEIN.search(_plain(_route(source))) and not _NO_AGENT.search(_plain(name)):
            return {route}  # Only the oral agent is named.
        # A route alone may be a protocol's default. An amount into a vein is not.
        return {UNENHANCED, ENHANCED} if has_amount and route == ENHANCED else {UNENHANCED}
    if route == UNENHANCED and not _BY_VEIN.search(_plain(name)):
        return {UNENHANCED}
    if coded:
        return {ENHANCED} if ENHANCED in coded else coded
    return {ENHANCED if has_amount or ENHANCED in (agent, route) else UNKNOWN}


def _route(source: Dataset) -> str:
    coded = dicom.optional_items(source, "ContrastBolusAdministrationRouteSequence")
    return " & ".join([dicom.optional_text(source, "ContrastBolusRoute"), *map(_meaning, coded)])


def _meaning(code: Dataset) -> str:
    return dicom.optional_text(code, "CodeMeaning")


def _plain(text: str) -> str:
    """Return the text as words in capitals, with `&` between the parts of a list."""
    text = re.sub(r"\bW/O(?:UT)?\b", "WO", text.upper().replace("_", " "))
    text = re.sub("增强|造影", " WITH CONTRAST ", text.replace("非造影", " NO CONTRAST "))
    text = re.sub(r"(?<!\w)C\+|\+ ?C\b", " WITH CONTRAST ", text)
    text = re.sub(r"(?<!\S)(?:C-|-C)(?!\S)", " NO CONTRAST ", text)
    return " ".join(re.findall(r"\w+|&", re.sub(r"[+;]|,(?!\d)", "&", text)))


@functools.lru_cache(maxsize=256)
def _agent(text: str) -> str:
    """Read the name of an agent or of a route, which may list several."""
    found = set()
    for listed in re.split(r"&|\b(?:AND|UND|ET)\b", _ASIDE.sub("", _plain(text))):
        if not _PLACEHOLDER.fullmatch(part := listed.strip()):
            is_enteral = _BY_GUT.search(part) and not _BY_VEIN.search(part)
            found.add(UNENHANCED if is_enteral or _NO_AGENT.search(part) else ENHANCED)
    return ENHANCED if ENHANCED in found else UNENHANCED if found else UNKNOWN


@functools.lru_cache(maxsize=256)
def _described(text: str) -> str:
    """Read a description. One that says both with and without contrast says nothing."""
    words = _ASIDE.sub("", _plain(text)).strip()
    rest, denials = _DESCRIBED_WITHOUT.subn("", words)
    is_with = bool(_DESCRIBED_WITH.search(rest) or (denials and _LATER_PHASE.search(rest)))
    if _BOTH.search(words) or is_with == bool(denials):
        return UNKNOWN
    return ENHANCED if is_with else UNENHANCED
