"""This module gathers what the images show of a segment, and mends a lesion's outline."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import PlainSerializer, PlainValidator

from nacrad.imaging.checks.anatomy import Anatomy, anatomy_of
from nacrad.imaging.checks.axes import short_axis
from nacrad.imaging.checks.soundness import examined
from nacrad.imaging.checks.tumour_likeness import why_no_tumour
from nacrad.imaging.placement.placement import Placement, UnusableOutline
from nacrad.imaging.roles.finding import LesionImages
from nacrad.imaging.roles.role import AFTER, BEFORE
from nacrad.imaging.segmentations.lesion_rules import (
    BREAST,
    LesionCandidate,
    LesionLabels,
    may_lie_in,
)
from nacrad.imaging.segmentations.segments import Segment
from nacrad.refusal import Refusal

# Pydantic stores a refusal as its three parts.
StoredRefusal = Annotated[
    Refusal,
    PlainValidator(lambda parts: Refusal(*parts)),
    PlainSerializer(lambda refusal: refusal.args),
]

RESAMPLED = "The segmentation had a grid of its own, and was resampled onto the images."


@dataclass(frozen=True)
class Evidence:
    """The fields of the place are those of `Anatomy`. It is unchecked if no image is in hand."""

    place: Literal["breast", "elsewhere", "undetermined", "unchecked"] = "unchecked"
    side: str | None = None
    reason: str = ""
    header_side: str | None = None
    unlike_tumour: str | None = "Its images could not be looked at."
    flaw: StoredRefusal | None = None
    notes: tuple[str, ...] = ()
    short_axis: float | None = None  # of a node, in mm
    # A flawed outline may hold only a part of its lesion. This is what the whole may have, in mm3.
    likely_volume: float = 0

    @classmethod
    def of(cls, anatomy: Anatomy) -> "Evidence":
        return cls(anatomy.place, anatomy.side, anatomy.reason, anatomy.header_side)

    def candidate(self, volume: float, outlined_area: float) -> LesionCandidate:
        """Describe the lesion for the choice among those of its segmentation."""
        return LesionCandidate(max(volume, self.likely_volume), outlined_area)


def checked(images: LesionImages, labels: LesionLabels) -> tuple[LesionImages, Evidence]:
    """Return the images with the outline as it is to be measured, and what they show."""
    (_, segment), drawn = images.lesions[BEFORE], images.placements[BEFORE]
    if labels.rules_out(segment):
        axis = short_axis(drawn.region, drawn.image.grid) if segment.is_node else None
        return images, Evidence("undetermined", notes=_notes(images), short_axis=axis)
    anatomy, is_named = anatomy_of(drawn), labels.names_lesion(segment)
    evidence = Evidence.of(anatomy)
    if anatomy.place == "elsewhere" and not is_named:
        return images, replace(evidence, unlike_tumour=anatomy.reason, notes=_notes(images))
    in_breast = anatomy.place != "elsewhere" and may_lie_in(BREAST, segment.site)
    sound = {t: examined(at, may_be_in_breast=in_breast) for t, at in images.placements.items()}
    mended = replace(images, placements=sound)
    before = mended.placements[BEFORE]
    if (unlike := why_no_tumour(before)) and not is_named:
        return images, replace(evidence, unlike_tumour=unlike, notes=_notes(images))
    # What is left after treatment may well be small or scattered, so only the first outline counts.
    flaw = before.flaw or _moved(mended, anatomy.side)
    evidence = replace(evidence, unlike_tumour=unlike, flaw=flaw, notes=_notes(mended))
    return mended, replace(evidence, likely_volume=_ball_volume(before) if before.flaw else 0)


def evidence_despite(refusal: Refusal, segment: Segment, labels: LesionLabels) -> Evidence | None:
    """Return where a segment lies that could not be measured, if that can be seen."""
    placement = refusal.placement if isinstance(refusal, UnusableOutline) else None
    if placement is None or labels.rules_out(segment):
        return None
    try:
        anatomy = anatomy_of(placement)
    except Refusal:
        return None
    unlike = None if anatomy.place == "breast" else anatomy.reason
    return replace(Evidence.of(anatomy), unlike_tumour=unlike)


def _ball_volume(placement: Placement) -> float:
    """Return the volume of a ball that is as wide as the outline's box is on its slices."""
    (_, rows, columns), (x, y, _) = placement.region.mask.shape, placement.image.grid.spacing
    return math.pi / 6 * math.pow(min(rows * y, columns * x), 3)


def _notes(images: LesionImages) -> tuple[str, ...]:
    notes = [note for placement in images.placements.values() for note in placement.notes]
    return tuple(dict.fromkeys([RESAMPLED, *notes] if images.resampled else notes))


def _moved(images: LesionImages, side: str | None) -> Refusal | None:
    later = anatomy_of(images.placements[AFTER]).side if AFTER in images.placements else None
    if not side or later in (side, None):
        return None
    return Refusal(
        "contradiction",
        f"The lesion lies in the {side} breast before treatment, and in the {later} one after it.",
        "Outline the same lesion in both studies.",
    )
