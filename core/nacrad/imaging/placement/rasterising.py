"""Rasterising draws an outline onto a grid. A voxel belongs to the outline if its centre does."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from nacrad.arrays import Array
from nacrad.imaging.geometry.limits import check_segment_box, too_large
from nacrad.imaging.geometry.volume import Grid, Region
from nacrad.imaging.placement import tracing
from nacrad.imaging.segmentations.outlines import Contour, Patch
from nacrad.refusal import Refusal

# A SEG's pixel may lie this many voxels from the centre of a voxel, and still be that voxel.
TOLERANCE = 0.1
# Outlines are moved by this, in millimetres. A centre exactly on an edge then falls on the same
# side of it in the patient, whichever way round anything is stored. Contours move far less, since
# their points pass close to centres by chance.
_NUDGE = np.array([-1.1e-4, -1.3e-4, -1.7e-4])
_MAX_CROSSINGS = 20_000_000
# Frames and contours can lie on one another, so drawing can take more than a box has.
_MAX_DRAWN_PIXELS = 500_000_000


def off_grid(how: str) -> Refusal:
    return Refusal(
        "mask-off-grid",
        f"The segmentation {how}.",
        "Open it on these images in the viewer, check the outline, and export it again.",
    )


def _empty_mask(points: Array, spill: Array, grid: Grid) -> tuple[Array, Array]:
    """Return an empty mask that holds the points and `spill` voxels more, and its corner.

    Its rows and columns can lie beyond the edge of the grid.
    """
    found = grid.indices(points)
    least, most = found.min(axis=0), found.max(axis=0)
    if least[0] < -1 or most[0] > grid.shape[0]:
        raise off_grid("reaches beyond the first or last slice")
    if (most.clip(max=grid.shape) - least.clip(min=-1) < (most - least) / 4).any():
        raise off_grid("lies mostly outside the images")
    low, high = np.floor(least - spill).astype(int), np.ceil(most + spill + 1).astype(int)
    low[0], high[0] = max(low[0], 0), min(high[0], grid.shape[0])
    check_segment_box((high - low).tolist())
    return np.zeros(high - low, np.bool_), low


def _check_drawn(pixels: float) -> None:
    if pixels > _MAX_DRAWN_PIXELS:
        raise too_large(f"The segment's frames or contours span over {_MAX_DRAWN_PIXELS:,} pixels.")


def _drawn(mask: Array, corner: Array) -> Region:
    if not mask.any():
        raise Refusal(
            "lesion-too-small",
            "The segment is so thin that it covers no voxel of the images.",
            "Outline the whole lesion.",
        )
    return Region.of(mask, corner.tolist())


def is_on_pixels(patch: Patch, grid: Grid) -> bool:
    """Return whether the patch's pixels are the image's, however flipped, transposed or cropped."""
    turn = (patch.plane.steps @ np.linalg.inv(grid.steps))[:, 1:]
    found = grid.indices(patch.points)[:, 1:]
    spans = np.subtract(patch.pixels.mask.shape[1:], 1)
    nearest = found[0].round() + np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * spans @ turn.round()
    return bool(
        np.array_equal(turn.round() @ turn.round().T, np.eye(2))
        and np.abs(turn - turn.round()).max() <= TOLERANCE
        and np.abs(found - nearest).max() <= TOLERANCE
    )


def reach(patch: Patch, depth: float, along: Array) -> Any:
    """Return how far the patch's pixels, `depth` thick, reach from their centres along a vector."""
    return (
        np.abs(np.vstack([patch.plane.steps, patch.plane.axes[2] * depth]) @ along).sum(axis=0) / 2
    )


def draw_patches(
    patches: Sequence[Patch], grid: Grid, depth: float | None, offsets: Array
) -> Region:
    """Draw each frame as a slab `depth` thick, or for None on just the slice that it lies on.

    `offsets` lead from each plane of the grid to where its pixels truly are.
    """
    to_grid = np.linalg.inv(grid.steps)
    spill = reach(patches[0], depth or 0, to_grid) + np.abs(offsets @ to_grid).max(axis=0)
    mask, corner = _empty_mask(np.vstack([patch.points for patch in patches]), spill, grid)
    boxes = []
    for patch in patches:
        found = grid.indices(patch.points)
        low = np.floor(found.min(axis=0) - spill).astype(int).clip(corner)
        high = np.ceil(found.max(axis=0) + spill + 1).astype(int).clip(max=corner + mask.shape)
        if depth is None:
            low[0] = round(found[0, 0])
            high[0] = low[0] + 1
        boxes.append((low, high))
    _check_drawn(sum(int((high - low).clip(min=0).prod()) for low, high in boxes))
    for patch, (low, high) in zip(patches, boxes, strict=True):
        # This maps the grid's indices to the frame's rows, columns and slabs.
        cell = np.vstack([patch.plane.steps, patch.plane.axes[2] * (depth or 1)])
        to_frame = np.linalg.inv(cell)
        start = grid.origin - patch.points[0] - _NUDGE
        along = grid.steps @ to_frame
        y, x = np.ogrid[low[1] : high[1], low[2] : high[2]]
        pixels = np.pad(patch.pixels.mask[0], 1)
        for z in range(low[0], high[0]):
            origin = (start + offsets[z]) @ to_frame + 0.5
            row, column, slab = (
                np.floor(origin[k] + z * along[0, k] + y * along[1, k] + x * along[2, k])
                for k in range(3)
            )
            covered = pixels[
                (row + 1).clip(0, len(pixels) - 1).astype(int),
                (column + 1).clip(0, pixels.shape[1] - 1).astype(int),
            ]
            box = map(slice, (low - corner)[1:], (high - corner)[1:])
            mask[z - corner[0], *box] |= covered if depth is None else covered & (slab == 0)
    return _drawn(mask, corner)


def draw_contours(contours: Sequence[Contour], grid: Grid) -> Region:
    """Draw contours. One inside another is a hole, and those that overlap or repeat add up."""
    mask, corner = _empty_mask(
        np.vstack([contour.points for contour in contours]), np.zeros(3), grid
    )
    by_plane: dict[int, list[tuple[Array, bool]]] = defaultdict(list)
    for contour in sorted(contours, key=lambda contour: -float(np.linalg.norm(contour.area))):
        points = grid.indices(contour.points + _NUDGE / 1000) - corner
        by_plane[round(points[0, 0])].append((points[:, 1:], contour.exclusive))
    lengths = (
        np.abs(np.diff(p, axis=0)).max(axis=1).sum()
        for found in by_plane.values()
        for p, _ in found
    )
    if sum(lengths) > _MAX_CROSSINGS:
        raise too_large(f"The segment's contours are over {_MAX_CROSSINGS:,} pixels long.")
    _check_drawn(sum(np.ptp(p, axis=0).prod() for found in by_plane.values() for p, _ in found))
    traced = tracing.traced_planes(
        {z: [p for p, _ in found] for z, found in by_plane.items()}, grid
    )
    for z, polygons in by_plane.items():
        mask[z] = _filled(polygons, mask.shape[1:], z in traced)
    return _drawn(mask, corner)


def _filled(polygons: Sequence[tuple[Array, bool]], shape: tuple[int, ...], traced: bool) -> Array:
    """Return the pixels inside a plane's polygons, which come largest first.

    Traced polygons, those of holes too, run through pixels that belong to the outline.
    """
    nesting, seen = np.zeros(shape[0] * shape[1], np.int32), set()
    for points, exclusive in polygons:
        inside = _enclosed(points.round() + _NUDGE[:2] if traced else points, shape)
        # Around a thin ring, only its direction tells the hole's polygon from a repeat.
        key = hash(inside.tobytes()), traced and tracing.is_clockwise(points)
        if exclusive:
            nesting[inside] += 1
        elif len(inside) and key not in seen:
            seen.add(key)
            nesting[inside] = np.maximum(nesting[inside], nesting[inside].min() + 1)
    filled = nesting.reshape(shape) % 2 == 1
    for points, _ in polygons if traced else ():
        filled[*tracing.pixels_along(points).T] = True
    return np.asarray(filled)


def _enclosed(starts: Array, shape: tuple[int, ...]) -> Array:
    """Return the flat indices of the pixels in a (row, column) polygon, by the even-odd rule."""
    ends = np.roll(starts, -1, axis=0)
    first, stop = np.sort(np.ceil([starts[:, 0], ends[:, 0]]), axis=0).clip(0, shape[0])
    edge = np.repeat(np.arange(len(starts)), (stop - first).astype(int))
    rows = _ranges(first.astype(int), stop.astype(int))
    share = (rows - starts[edge, 0]) / (ends - starts)[edge, 0]
    columns = np.ceil(starts[edge, 1] + share * (ends - starts)[edge, 1]).clip(0, shape[1])
    # In order, the crossings pair up into runs.
    crossings = np.sort(rows * shape[1] + columns.astype(int))
    return _ranges(crossings[::2], crossings[1::2])


def _ranges(starts: Array, stops: Array) -> Array:
    counts = stops - starts
    return np.asarray(np.repeat(stops - counts.cumsum(), counts) + np.arange(counts.sum()))
