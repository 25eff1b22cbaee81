"""A segmentation's segments on the images in hand, and whether more images could matter."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nacrad.imaging.pairing import source_series
from nacrad.imaging.placement import Placement, place
from nacrad.imaging.segmentation import read_segmentation
from nacrad.imaging.segments import Segment
from nacrad.imaging.slices import Slice
from nacrad.imaging.volume import Margin
from nacrad.refusal import Incomplete, Refusal


@dataclass(frozen=True)
class Location:
    seg: Path
    settled: bool  # no image that is still to come could change the result
    refusal: Refusal | None = None
    placements: dict[Segment, Placement | Refusal] = field(default_factory=dict)
    sizes: dict[Segment, float] = field(default_factory=dict)
    absent: int = 0  # images that the segmentation lists, without which nothing is settled

    @property
    def lacking(self) -> Incomplete | None:
        found = (self.refusal, *self.placements.values())
        return next((reason for reason in found if isinstance(reason, Incomplete)), None)

    @property
    def needs_whole_series(self) -> bool:
        return any(isinstance(p, Placement) and not p.settled for p in self.placements.values())


def locate(
    seg: Path, slices: Sequence[Slice], margin: Margin | None, orientations: Sequence[str] = ()
) -> Location:
    """Decodes no image."""
    try:
        segmentation = read_segmentation(seg)
    except Refusal as refusal:
        return Location(seg, settled=True, refusal=refusal)
    listed = frozenset() if segmentation.may_be_stale else segmentation.listed_uids
    absent = len(listed - {image.uid for image in slices})
    try:
        series = source_series(segmentation, slices)
    except Refusal as refusal:
        return Location(seg, settled=False, refusal=refusal, absent=absent)
    placements: dict[Segment, Placement | Refusal] = {}
    for segment in segmentation.outlines:
        try:
            placements[segment] = place(segmentation, segment, series, margin, orientations)
        except Refusal as refusal:
            placements[segment] = refusal
    sizes = {segment: segmentation.size(segment) for segment in segmentation.outlines}
    settled = all(
        found.settled if isinstance(found, Placement) else not sizes[segment]
        for segment, found in placements.items()
    )
    return Location(seg, settled, None, placements, sizes, absent)
