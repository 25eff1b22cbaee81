"""This module draws an outline on a layout, and cuts it to what the images show."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from nacrad.imaging.geometry.limits import check_segment
from nacrad.imaging.geometry.volume import Region
from nacrad.imaging.placement import rasterising, tracing
from nacrad.imaging.placement.extent import Extent
from nacrad.imaging.placement.layout import Layout
from nacrad.imaging.placement.references import misplaced
from nacrad.imaging.segmentations.outlines import Contour, Patch
from nacrad.refusal import Refusal

_Part = TypeVar("_Part", Patch, Contour)
# These are shares of an outline that may lie beyond the edge of the images.
_MOST_CUT_TO_SCORE = 0.2
_MOST_CUT_TO_MEASURE = 0.5


@dataclass(frozen=True)
class DrawnOutline:
    region: Region
    resampled: bool  # the outline had a grid of its own
    cut: float  # the share of it that lay beyond the edge of the images

    @classmethod
    def of(cls, extent: Extent, layout: Layout) -> "DrawnOutline":
        grid = layout.grid
        if extent.contours:
            contours = [_on_grid(contour, layout) for contour in extent.contours]
            _check_follows_tilt(contours, layout)
            whole = rasterising.draw_contours(contours, grid)
        else:
            whole = rasterising.draw_patches(extent.patches, grid, extent.depth, layout.offsets)
        check_segment(whole.mask)
        resampled = bool(extent.depth) or not all(
            rasterising.is_on_pixels(_on_grid(patch, layout), grid) for patch in extent.patches
        )
        imaged = layout.imaged(whole)
        cut = 1 - np.count_nonzero(imaged) / np.count_nonzero(whole.mask)
        if cut > _MOST_CUT_TO_MEASURE:
            raise rasterising.off_grid("lies mostly outside the images")
        return cls(Region.of(imaged, whole.start) if cut else whole, resampled, float(cut))

    @property
    def notes(self) -> tuple[str, ...]:
        note = (
            f"About {max(self.cut, 0.01):.0%} of the outline lies beyond the edge of the images, "
            "and was left out."
        )
        return (note,) if self.cut else ()

    @property
    def flaw(self) -> Refusal | None:
        if self.cut <= _MOST_CUT_TO_SCORE:
            return None
        return Refusal(
            "lesion-cut-off",
            f"The images do not show {self.cut:.0%} of the outlined lesion.",
            "Outline it on a series whose field of view holds all of it.",
        )


def _on_grid(part: _Part, layout: Layout) -> _Part:
    """Move a part as its slice was moved, by less than a pixel, so that it keeps its pixels."""
    if layout.tilt is None:
        return part
    plane = round(layout.grid.indices(part.points[0])[0])
    return part.moved(-layout.offsets[min(max(plane, 0), len(layout.offsets) - 1)])


def _check_follows_tilt(contours: Sequence[Contour], layout: Layout) -> None:
    """Refuse contours that were traced from a mask of a tilted series as if that were straight.

    They run from pixel to pixel, but slide against the pixels from one slice to the next.
    """
    if layout.tilt is None:
        return
    polygons = [layout.grid.indices(contour.points)[:, 1:] for contour in contours]
    if all(tracing.is_traced(points - points[0], layout.grid) for points in polygons):
        slides = np.array([points[0] - polygons[0][0] for points in polygons])
        if np.abs(slides - slides.round()).max() > 0.2:
            raise misplaced("to one side of the tilted images that it was drawn on")
