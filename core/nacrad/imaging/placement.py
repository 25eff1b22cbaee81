"""A segment placed on the slices of its series, as an image and a region on one grid."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nacrad.imaging.plane import Plane
from nacrad.imaging.segmentation import Patch, Segmentation
from nacrad.imaging.segments import Segment
from nacrad.imaging.slices import Slice
from nacrad.imaging.stack import CONTEXT, Stack, missing_slices
from nacrad.imaging.volume import Array, Image, Margin, Region, empty_segment
from nacrad.refusal import Refusal

# How far a SEG's pixel may lie from the centre of an image's voxel, in voxels.
_TOLERANCE = 0.1
_NEAR_MM = 0.25


@dataclass(frozen=True)
class Placement:
    image: Image
    region: Region
    slices: tuple[Slice, ...]  # those that the region spans
    settled: bool  # no image that is still to come could change the result


def place(
    segmentation: Segmentation, segment: Segment, series: Sequence[Slice], margin: Margin | None
) -> Placement:
    """With `margin` slices around the segment, or with the whole series for None.

    Raises `Incomplete` where more images could help.
    """
    patches = segmentation.patches[segment]
    if not patches:
        raise empty_segment()
    absent = segmentation.listed_uids - {image.uid for image in series}
    has_all = bool(segmentation.listed_uids) and not absent
    stack = Stack.of(series, patches[0].plane, segmentation)
    if stack is None:
        raise _off_grid("is not parallel to the slices") if has_all else missing_slices()
    places, misses = stack.locate([patch.plane for patch in patches])
    if misses.max() > _NEAR_MM:
        raise _off_grid("does not lie on the slices") if has_all else missing_slices()

    first, last = int(places.min()), int(places.max())
    window = stack.window(first, last, margin) if margin else None
    if window is None and absent and len(segmentation.series_uids) < 2:
        raise missing_slices()
    local, window = window is not None, window or range(len(stack))
    slices = stack.slices(window, range(first, last + 1))
    # An image that the SEG does not name may stand where an absent one belongs: another phase's.
    if absent and any(image.uid not in segmentation.listed_uids for image in slices):
        raise missing_slices()
    # The step is measured over the same slices whatever the margin, so no feature depends on it.
    measured = slice(first - CONTEXT.before - window.start, last + CONTEXT.after - window.start + 1)
    grid = stack.grid(slices, measured if local else slice(None))
    step = grid.spacing[2]
    if misses.max() > _TOLERANCE * step:
        raise _off_grid("does not lie on the slices")
    _check_step(segmentation, step, slices[0].thickness, np.unique(places), bool(absent))

    dtype = np.result_type(*{image.pixel_type() for image in slices})
    image = Image(grid, dtype, functools.cache(lambda z: slices[z].pixels(dtype)))
    spanned = tuple(slices[first - window.start : last - window.start + 1])
    expected = segmentation.slice_spacing or slices[0].thickness or 0
    return Placement(
        image,
        _region(patches, places - window.start, slices),
        spanned,
        settled=local
        and has_all
        and abs(step - expected) < _TOLERANCE * step
        and all(
            # Another phase's slice could stand in the margin until the right one comes.
            s.uid in segmentation.listed_uids or s.acquisition == spanned[0].acquisition
            for s in slices
        ),
    )


def _check_step(
    segmentation: Segmentation, step: float, thickness: float | None, planes: Array, absent: bool
) -> None:
    """An even step proves nothing: every second image, or every second frame, could be missing."""
    # The SEG's own spacing is only a hint, because writers invent one for a single frame.
    hints = [hint for hint in (segmentation.slice_spacing, thickness) if hint] or [step]
    if (absent and step > 1.5 * min(hints)) or (len(planes) == 1 and step > 1.5 * max(hints)):
        raise missing_slices()
    coarser = (segmentation.slice_spacing or 0) > 1.5 * step
    thicker = (segmentation.slice_thickness or 0) > 1.5 * max(step, thickness or 0)
    if (coarser or thicker) and 1 not in np.diff(planes):
        raise _off_grid("has thicker slices than the images")


def _off_grid(how: str) -> Refusal:
    return Refusal(
        "mask-off-grid",
        f"The segmentation {how}.",
        "Export it with the geometry of the series that it was drawn on.",
    )


def _region(patches: list[Patch], planes: Array, slices: Sequence[Slice]) -> Region:
    turned = [_turned(p, slices[z].plane) for p, z in zip(patches, planes, strict=True)]
    low = np.min([corner for corner, _ in turned], axis=0)
    high = np.max([corner + pixels.shape for corner, pixels in turned], axis=0)
    if (low < 0).any() or (high > slices[0].size).any():
        raise _off_grid("reaches outside the images")
    mask = np.zeros((np.ptp(planes) + 1, *(high - low)), np.bool_)
    for z, (corner, pixels) in zip(planes - planes.min(), turned, strict=True):
        row, column = corner - low
        mask[z, row : row + pixels.shape[0], column : column + pixels.shape[1]] |= pixels
    return Region((int(planes.min()), *low.tolist()), mask)


def _turned(patch: Patch, onto: Plane) -> tuple[Array, Array]:
    """The patch's pixels, flipped and transposed to lie as the image's do, and their corner."""
    pixels = patch.pixels.mask[0]
    to_index = np.linalg.pinv(onto.steps)
    turn = patch.plane.steps @ to_index
    corners = patch.pixels.start[1:] + np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * (
        np.array(pixels.shape) - 1
    )
    found = corners @ turn + np.subtract(patch.plane.position, onto.position) @ to_index
    whole_turn = turn.round()
    nearest = found[0].round() + (corners - corners[0]) @ whole_turn
    if (
        not np.array_equal(whole_turn @ whole_turn.T, np.eye(2))
        or np.abs(turn - whole_turn).max() > _TOLERANCE
        or np.abs(found - nearest).max() > _TOLERANCE
    ):
        raise _off_grid("does not lie on the images' pixel grid")
    pixels = np.flip(pixels, tuple(np.flatnonzero(whole_turn.sum(axis=1) < 0)))
    return nearest.min(axis=0).astype(int), pixels if whole_turn[0, 0] else pixels.T
