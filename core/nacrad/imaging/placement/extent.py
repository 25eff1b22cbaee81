"""An extent says which positions of a stack an outline covers, and how it lies on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from nacrad.arrays import Array
from nacrad.imaging.geometry.volume import Grid
from nacrad.imaging.placement import rasterising
from nacrad.imaging.placement.rasterising import off_grid
from nacrad.imaging.placement.references import Listing
from nacrad.imaging.placement.stack import NEAR_MM, Stack, missing_slices
from nacrad.imaging.segmentations.outlines import Contour, Outline, Patch
from nacrad.refusal import Refusal

# A contour is taken to belong to a slice within this share of the step between slices.
_FARTHEST = 0.4


@dataclass(frozen=True)
class Extent:
    positions: range
    contours: Sequence[Contour] = ()  # each lies on a slice
    patches: Sequence[Patch] = ()
    depth: float | None = None  # of the patches, unless they are simply the slices
    moved_by: float = 0.0  # the most that a contour was moved to its slice, in millimetres

    @classmethod
    def of(cls, outline: Outline, stack: Stack, listing: Listing) -> "Extent":
        heights = np.concatenate([part.points @ stack.normal for part in outline])
        places, misses = stack.locate(heights)
        on_slices = bool(stack.faces(outline) and misses.max() <= NEAR_MM)
        positions = range(int(places.min()), int(places.max()) + 1)
        if isinstance(outline[0], Contour):
            contours = cast(Sequence[Contour], outline)
            if on_slices:
                return cls(positions, contours)
            if listing.lacks_some or not (moved := _moved_to_slices(contours, stack)):
                raise _off_the_slices(stack, heights, listing)
            return cls(positions, moved, moved_by=float(misses.max()))
        patches = cast(Sequence[Patch], outline)
        if not on_slices:
            _check_between_slices(stack, heights, misses, listing)
        if depth := _depth(patches, stack, places, on_slices):
            first, last = stack.covered(heights, rasterising.reach(patches[0], depth, stack.normal))
            positions = range(first, last + 1)
        return cls(positions, patches=patches, depth=depth)

    def box(self, grid: Grid) -> tuple[int, ...]:
        """Return about the shape of the outline's box on a grid, without drawing it."""
        points = np.vstack([part.points for part in self.contours or self.patches])
        across = np.ptp(grid.indices(points), axis=0)[1:].round().clip(max=grid.shape[1:]) + 1
        return len(self.positions), *map(int, across)

    @property
    def notes(self) -> tuple[str, ...]:
        note = (
            f"The contours lay up to {self.moved_by:.1f} mm off their slices, and were moved "
            "onto them."
        )
        return (note,) if self.moved_by else ()


def _moved_to_slices(contours: Sequence[Contour], stack: Stack) -> list[Contour]:
    """Return the contours on their nearest slices, or nothing if they were drawn on other slices.

    That is so where one lies about midway, where two of their planes meet on one slice, or where
    they drift against slices that they do not name.
    """
    moved, offsets, are_named = [], [], True
    planes: dict[int, float] = {}
    for contour in contours:
        heights = contour.points @ stack.normal
        place = int(stack.locate(heights[:1])[0][0])
        offset, step = heights - stack.heights[place], stack.step_at(place)
        if not np.abs(offset).max() <= _FARTHEST * step < np.inf:
            return []
        if abs(planes.setdefault(place, offset.mean()) - offset.mean()) > NEAR_MM:
            return []
        named = {uid for uid, _ in contour.sources}
        are_named &= any(image.uid in named for image in stack.candidates[place])
        offsets.append(offset)
        moved.append(contour.moved(-offset[:, None] * stack.normal))
    return moved if are_named or np.ptp(np.concatenate(offsets)) <= 3 * NEAR_MM else []


def _half_step(stack: Stack) -> float:
    return float(np.ptp(stack.heights) / max(len(stack) - 1, 1) / 2)


def _is_outside(stack: Stack, heights: Array) -> bool:
    reach = _half_step(stack) + NEAR_MM
    return bool(
        heights.min() < stack.heights[0] - reach or heights.max() > stack.heights[-1] + reach
    )


def _off_the_slices(stack: Stack, heights: Array, listing: Listing) -> Refusal:
    if not listing.has_all:
        return missing_slices()
    if _is_outside(stack, heights):
        return off_grid("reaches beyond the first or last slice")
    return off_grid("has contours that lie between the slices, or across them")


def _check_between_slices(stack: Stack, heights: Array, misses: Array, listing: Listing) -> None:
    """Refuse frames that are off the slices, unless they can safely be resampled.

    They cannot be if slices may be missing under them.
    """
    # Partly on slices and partly exactly between them is how a thinned series looks.
    gaps = np.diff(np.unique(heights.round(2)))
    ratio = 2 * _half_step(stack) / gaps.min() if len(gaps) else 1.0
    thinned = misses.min() <= NEAR_MM and ratio > 1.5 and abs(ratio - round(ratio)) < 0.02
    if listing.lacks_some or _is_outside(stack, heights) or (thinned and not listing.has_all):
        raise _off_the_slices(stack, heights, listing)


def _depth(patches: Sequence[Patch], stack: Stack, places: Array, on_slices: bool) -> float | None:
    """Return how thick a SEG's frames are, or None if they are simply the slices."""
    segmentation = stack.segmentation
    spacing, thickness = segmentation.slice_spacing or 0, segmentation.slice_thickness or 0
    planes, step = np.unique(places), stack.step_at(int(places[0]))
    own = stack.candidates[planes[0]][0].thickness or 0
    coarser = (len(planes) > 1 and spacing > 1.5 * step) or thickness > 1.5 * max(step, own)
    if on_slices and (not coarser or 1 in np.diff(planes)):
        return None
    heights = np.array([patch.plane.position for patch in patches]) @ patches[0].plane.axes[2]
    gaps = np.diff(np.sort(heights))
    stated = max(spacing, thickness)
    gaps = gaps[gaps > 0.01]
    least = float(gaps.min(initial=np.inf))
    # Empty frames may be left out, so the least gap counts only if it is no wider than stated, or
    # if no spacing is stated and all gaps are alike.
    regular = not spacing and len(gaps) > 1 and np.ptp(gaps) < 0.05 * least
    depth = least if least <= 1.05 * stated or regular or (not stated and len(gaps)) else stated
    if not 0 < depth <= 100:
        raise off_grid("lies off the slices, and does not say how thick its own are")
    # A little is added, so that rounded positions leave no crack between frames.
    return depth * 1.00001
