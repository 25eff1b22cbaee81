"""A drawing is a segment on one slice, with the images in which it is to be grown."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nacrad.features.parameters.roles import SEGMENTED_ALONE, RoleParameters
from nacrad.imaging.dicom.slices import Slice
from nacrad.imaging.geometry.reslicing import resliced
from nacrad.imaging.geometry.volume import Image
from nacrad.imaging.placement.placement import Placement
from nacrad.imaging.roles.finding import LesionImages, images_by_role
from nacrad.imaging.roles.role import BEFORE, MAIN
from nacrad.imaging.roles.site_rules import SiteRules
from nacrad.imaging.roles.visits import study_of
from nacrad.imaging.segmentations.outlines import Segmentation
from nacrad.imaging.segmentations.segments import Segment
from nacrad.refusal import Refusal

_DYNAMIC = "dce"
# At most this many phases of a dynamic series are used, evenly spread.
_MAX_PHASES = 6


@dataclass(frozen=True)
class Drawing:
    segment: Segment
    placement: Placement
    images: list[Image]  # on the placement's grid


def drawings(
    seg: Path, segmentation: Segmentation, slices: Sequence[Slice], rules: SiteRules
) -> list[Drawing]:
    """Return each segment's drawing.

    One on a dynamic series is grown in that series' phases, and any other in its own image.
    """
    rules = rules.model_copy(update={"time_points": {}})
    dynamic = list(filter(rules.sequence(_DYNAMIC).fits, study_of(segmentation, slices)))
    unnamed = not segmentation.series_uids and not segmentation.listed_uids
    in_phases = len({s.plane.position for s in dynamic}) < len(dynamic) and any(
        unnamed or s.series_uid in segmentation.series_uids or s.uid in segmentation.listed_uids
        for s in dynamic
    )

    def locate(roles: dict[str, RoleParameters]) -> list[LesionImages]:
        found = images_by_role(seg, {seg: segmentation}, slices, roles, rules)
        lesions = []
        for segment, images in found.items():
            if not isinstance(images, Refusal):
                lesions.append(images)
            elif segmentation.outlines[segment]:
                raise images.about(f"Segment {segment.number}")
        return lesions

    if not in_phases:
        return list(map(_drawing, locate(SEGMENTED_ALONE)))
    # The result lies on the phase that was drawn on or, if none is named, the first after contrast.
    phases = {"phases": RoleParameters(sequence=_DYNAMIC, phase=1)}
    try:
        return list(map(_drawing, locate(SEGMENTED_ALONE | phases)))
    except Refusal as refusal:
        if refusal.code != "ambiguous-images":
            raise
    return list(map(_drawing, locate({MAIN: phases["phases"]} | phases)))


def _drawing(lesion: LesionImages) -> Drawing:
    placement, phases = lesion.placements[BEFORE], lesion.volumes.get("phases") or ()
    count = min(len(phases), _MAX_PHASES)
    chosen = [phases[n * (len(phases) - 1) // (count - 1)] for n in range(count)]
    images = [resliced(volume.image(), placement.image.grid) for volume in chosen]
    return Drawing(lesion.lesions[BEFORE][1], placement, images or [placement.image])
