"""The header of an image may name the part of the body and the side that were examined."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

from pydicom import Dataset

from nacrad.imaging.checks.body.body_site import BodySide
from nacrad.imaging.dicom.files import text
from nacrad.imaging.dicom.frames import Frame

_SIDES: dict[str, BodySide] = {"L": "left", "R": "right", "LEFT": "left", "RIGHT": "right"}
_BREAST_CODES = {"76752008", "80248007", "73056007", "63762007", "T-04000", "T-04020", "T-04030"}
# These patterns are matched against words in lower case, without accents or digits.
_BREAST = re.compile(
    r"breast|\b(breas|(mrt?|mri|rm|irm)?mamm(a|ae|o|e)|(mr)?mamm?(ogra|ar|air|ell|amr)\w*|mamas?"
    r"|brust|bruste|brust(mrt?|spule|druse|krebs)|seins?|seno(?! (para|mas|max|fro|cav))"
    r"|borst(en)?|brost|bryst(er)?|rinta|rinnat|rintojen|piersi?|sutk(a|ow|i)|prs[ou]|emlo)\b"
)
# The breast is a part of these, so they neither name it nor rule it out.
_WIDER = re.compile(r"chest|thora|torax|torace|body|trunk|torso|unknown|other|none|unspecified|^$")
_OTHER = re.compile(
    r"wirbel|spine|abdom|pelvi|prostat|cardi|\b(brain|head|neck|heart|liver|knee|thigh|hip|leg|arm"
    r"|femur|shoulder|extremity|kopf|schadel|hals|herz|leber|becken|knie|oberschenkel|schulter"
    r"|[bhl]ws|rachis|genou|cuisse|foie|cerebr\w*|columna|rodilla|higado|ginocchio|fegato)\b"
)
_DESCRIPTIONS = (
    "SeriesDescription",
    "ProtocolName",
    "StudyDescription",
    "PerformedProcedureStepDescription",
    "RequestedProcedureDescription",
)


@dataclass(frozen=True)
class HeaderAnatomy:
    part: Literal["breast", "other"] | None
    side: BodySide | None
    is_prone: bool


def read(header: Dataset, frame_number: int | None) -> HeaderAnatomy:
    frame = Frame(None, header, header)
    if frame_number:
        shared = (header.get("SharedFunctionalGroupsSequence") or [Dataset()])[0]
        own = header.PerFrameFunctionalGroupsSequence[frame_number - 1]
        frame = Frame(frame_number, own, shared)
    anatomy = frame.group("FrameAnatomySequence")
    stated = [text(header, "Laterality"), text(header, "ImageLaterality")]
    sides = {_SIDES.get(s.upper()) for s in (*stated, text(anatomy, "FrameLaterality")) if s}
    return HeaderAnatomy(
        _part(header, anatomy, text(frame.group("MRReceiveCoilSequence"), "ReceiveCoilName")),
        sides.pop() if len(sides) == 1 else None,
        is_prone=text(header, "PatientPosition") in ("HFP", "FFP"),
    )


def _part(header: Dataset, anatomy: Dataset, coil: str) -> Literal["breast", "other"] | None:
    """Return the part that is named. Coded attributes count first, and the study's name last."""
    regions = anatomy.get("AnatomicRegionSequence") or header.get("AnatomicRegionSequence") or ()
    coded = [
        "breast" if text(region, "CodeValue") in _BREAST_CODES else text(region, "CodeMeaning")
        for region in regions
    ]
    parts = [_words(part) for part in (text(header, "BodyPartExamined"), *coded)]
    if any(not _BREAST.search(part) and not _names_wider_part(part) for part in parts):
        return "other"
    if any(_BREAST.search(words) for words in (*parts, _words(coil))):
        return "breast"
    for keyword in _DESCRIPTIONS:
        words = _words(text(header, keyword))
        if _OTHER.search(re.sub(r"(head|arms?) (first|up|down)", "", words)):
            return "other"
        if _BREAST.search(words):
            return "breast"
    return None


def _names_wider_part(words: str) -> bool:
    return bool(_WIDER.search(words)) and "spine" not in words


def _words(value: str) -> str:
    plain = unicodedata.normalize("NFKD", value.lower().replace("ø", "o"))
    return " ".join(re.findall(r"[^\W\d_]+", re.sub("[\u0300-\u036f]", "", plain)))
