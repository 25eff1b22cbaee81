"""Placing a segment on the slices of its series gives an image and a region on one grid."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np
from pydicom import Dataset

from nacrad.arrays import Array
from nacrad.imaging.dicom import files as dicom
from nacrad.imaging.dicom.slices import Slice
from nacrad.imaging.geometry import orientation
from nacrad.imaging.geometry.volume import Grid, Image, Margin, Region, empty_segment
from nacrad.imaging.placement import gaps, rasterising
from nacrad.imaging.placement.rasterising import TOLERANCE, off_grid
from nacrad.imaging.placement.stack import CONTEXT, Stack, missing_slices
from nacrad.imaging.segmentations.outlines import Contour, Patch, Segmentation
from nacrad.imaging.segmentations.segments import Segment
from nacrad.refusal import Refusal

# An outline within this of a slice lies on it.
_NEAR_MM = 0.25
_CACHED_BYTES = 128 << 20


@dataclass(frozen=True)
class Placement:
    image: Image
    region: Region
    slices: tuple[Slice, ...]  # those that the region spans
    settled: bool  # no image that is still to come could change the result
    resampled: bool  # the mask had a grid of its own
    contours: Sequence[Contour] = ()
    stack: tuple[Slice, ...] = ()  # those of the whole image
    notes: tuple[str, ...] = ()  # each says in a sentence what was mended on the way
    flaw: Refusal | None = None  # why the region can be measured, but must not be scored
    alternatives: tuple[Region, ...] = ()  # other ways in which it could have been mended


def place(
    segmentation: Segmentation,
    segment: Segment,
    series: Sequence[Slice],
    margin: Margin | None,
    orientations: Sequence[str] = (),
) -> Placement:
    """Place a segment with `margin` slices around it, or on the whole series for None.

    `orientations` are those of a model's training images. `Incomplete` is raised where more images
    could help.
    """
    outline = segmentation.outlines[segment]
    if not outline:
        raise empty_segment()
    present = {image.uid for image in series}
    series = [image for image in series if not image.is_localizer]
    if segmentation.may_be_stale and segmentation.listed_uids.isdisjoint(present):
        segmentation = replace(segmentation, listed_uids=frozenset(), drawn_on=frozenset())
    absent = bool(segmentation.listed_uids - present)
    has_all = bool(segmentation.listed_uids) and not absent
    stack = Stack.of(series, outline, segmentation, orientations)
    heights = np.concatenate([part.points @ stack.normal for part in outline])
    places, misses = stack.locate(heights)
    on_slices = stack.faces(outline) and misses.max() <= _NEAR_MM
    contours = cast(Sequence[Contour], outline) if isinstance(outline[0], Contour) else ()
    patches = () if contours else cast(Sequence[Patch], outline)
    if not on_slices:
        _check_between_slices(stack, heights, misses, absent, has_all, bool(contours))

    depth = _depth(segmentation, patches, stack, places, on_slices)
    first, last = int(places.min()), int(places.max())
    if depth:
        first, last = stack.covered(heights, rasterising.reach(patches[0], depth, stack.normal))
    window = stack.window(first, last, margin) if margin else None
    if window is None and absent and len(segmentation.series_uids) < 2:
        raise missing_slices()
    local, window = window is not None, window or range(len(stack))
    slices = stack.slices(window, range(first, last + 1))
    # Another phase's image, which the SEG does not name, may stand where an absent one belongs.
    if absent and any(image.uid not in segmentation.listed_uids for image in slices):
        raise missing_slices()
    # The step is measured over the same slices whatever the margin, so no feature depends on it.
    measured = slice(first - CONTEXT.before - window.start, last + CONTEXT.after - window.start + 1)
    grid = stack.grid(slices, measured if local else slice(None))
    step, thickness = grid.spacing[2], slices[0].thickness
    # An even step proves nothing: every second image could be missing. The SEG's own spacing is
    # only a hint, because writers invent one for a single frame.
    hints = [hint for hint in (segmentation.slice_spacing, thickness) if hint] or [step]
    if (absent and step > 1.5 * min(hints)) or (first == last and step > 1.5 * max(hints)):
        raise missing_slices()

    region = (
        rasterising.draw_contours(contours, grid)
        if contours
        else rasterising.draw_patches(patches, grid, depth)
    )
    image = image_of(slices, grid)
    filled = gaps.filled(image, region)
    spanned = tuple(slices[region.start[0] : region.stop[0]])
    expected = (None if depth else segmentation.slice_spacing) or thickness or 0
    return Placement(
        *orientation.turned(image, filled.region, stack.orientation),
        spanned,
        settled=local
        and has_all
        and abs(step - expected) < TOLERANCE * step
        and all(
            # Another phase's slice could stand in the margin until the right one comes.
            image.uid in segmentation.listed_uids or image.acquisition == spanned[0].acquisition
            for image in slices
        ),
        resampled=bool(depth)
        or not all(rasterising.is_on_pixels(patch, grid) for patch in patches),
        contours=contours,
        stack=tuple(slices),
        notes=filled.notes,
        alternatives=tuple(
            orientation.turned(image, other, stack.orientation)[1] for other in filled.alternatives
        ),
    )


def _check_between_slices(
    stack: Stack, heights: Array, misses: Array, absent: bool, has_all: bool, of_contours: bool
) -> None:
    """Refuse an outline that is off the slices, unless it can safely be resampled.

    It cannot be if slices may be missing under it.
    """
    ends = stack.heights[[0, -1]]
    half_step = np.ptp(ends) / max(len(stack) - 1, 1) / 2 + _NEAR_MM
    outside = heights.min() < ends[0] - half_step or heights.max() > ends[1] + half_step
    # Partly on slices and partly exactly between them is how a thinned series looks.
    gaps = np.diff(np.unique(heights.round(2)))
    ratio = 2 * (half_step - _NEAR_MM) / gaps.min() if len(gaps) else 1.0
    thinned = misses.min() <= _NEAR_MM and ratio > 1.5 and abs(ratio - round(ratio)) < 0.02
    if absent or (not has_all and (outside or thinned or of_contours)):
        raise missing_slices()
    if outside or of_contours:
        raise off_grid("reaches outside the images" if outside else "does not lie on the slices")


def _depth(
    segmentation: Segmentation,
    patches: Sequence[Patch],
    stack: Stack,
    places: Array,
    on_slices: bool,
) -> float | None:
    """Return how thick a SEG's frames are, or None if they are simply the slices."""
    if not patches:
        return None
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


def image_of(slices: Sequence[Slice], grid: Grid) -> Image:
    dtype = np.result_type(*{image.pixel_type() for image in slices})

    @functools.lru_cache(1)
    def dataset(path: Path) -> Dataset:
        with dicom.reading("An image at the lesion"):
            return dicom.read(path, pixels=True)

    # Bounded, because normalisation reads every slice of the series.
    @functools.lru_cache(_CACHED_BYTES // (grid.shape[1] * grid.shape[2] * dtype.itemsize) + 1)
    def plane(z: int) -> Array:
        return slices[z].pixels(dataset(slices[z].path), dtype)

    return Image(grid, dtype, plane)
