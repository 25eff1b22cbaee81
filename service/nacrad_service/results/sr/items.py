"""This module makes valid content items from values that come from other people's files."""

import re
from collections.abc import Iterable
from typing import cast

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code

from nacrad import Refusal
from nacrad.imaging.segmentations import segments
from nacrad_service.analysis.measurement import ImageContour, KeyImage
from nacrad_service.results.wording import printable

CONTAINS = sr.RelationshipTypeValues.CONTAINS
MODIFIES = sr.RelationshipTypeValues.HAS_CONCEPT_MOD
POLYLINE = sr.GraphicTypeValues.POLYLINE


def container(name: Code, items: Iterable[sr.ContentItem]) -> sr.ContainerContentItem:
    found = sr.ContainerContentItem(name, False, relationship_type=CONTAINS)
    found.ContentSequence = sr.ContentSequence(list(items))
    return found


def text(
    name: Code, value: str | Refusal, relationship: sr.RelationshipTypeValues = CONTAINS
) -> sr.TextContentItem:
    return sr.TextContentItem(name, printable(value) or "-", relationship)


def leading_with(items: Iterable[sr.ContentItem], group: Dataset) -> sr.ContentItem:
    """Put items at the start of a measurement group, after its two tracking identifiers."""
    tracking, rest = group.ContentSequence[:2], group.ContentSequence[2:]
    group.ContentSequence = sr.ContentSequence([*tracking, *items, *rest])
    return cast(sr.ContentItem, group)


def source_image(place: ImageContour | KeyImage) -> sr.SourceImageForRegion:
    frames = [place.frame] if place.frame else None
    return sr.SourceImageForRegion(place.image.sop_class, place.image.instance, frames)


def valid_code(code: segments.Code | None) -> Code | None:
    """Return the segmentation's own code, unless it would make the report invalid."""
    valid = code and re.fullmatch(
        r"[!-\[\]-~]{1,16}\n[!-\[\]-~]{1,16}\n[ -\[\]-~]{1,64}",
        f"{code.value}\n{code.scheme}\n{code.meaning}",
    )
    return Code(code.value, code.scheme, code.meaning) if code and valid else None
