"""An outline is varied in small ways, as a second careful reader might have drawn it."""

import numpy as np

from nacrad.arrays import Array
from nacrad.imaging.checks import masks
from nacrad.imaging.geometry.masks import grown
from nacrad.imaging.geometry.volume import Grid, Image, Region
from nacrad.imaging.placement.placement import Placement

# By its standard deviations from the lesion's median, a value lies within one of these limits.
_TYPICAL, _PLAUSIBLE, _RARE, _POSSIBLE = 1.25, 2.0, 3.5, 4.5
_SMOOTHING_MM = 2.5


def variations(placement: Placement) -> list[Region]:
    """Return the outline's seven variations, and then the placement's alternatives."""
    return [*variations_of_region(placement.image, placement.region), *placement.alternatives]


def variations_of_region(image: Image, region: Region) -> list[Region]:
    """Return a region trimmed, generous, cautious, tight, compact, smooth and short, in order.

    Each is without the outlying values at the region's edge, and without the far outlying ones
    anywhere. None leaves the region's slices, or goes more than a pixel beyond it. The region
    itself stands in for one that would lose more than half of it.
    """
    grid = region.grid or image.grid
    box = masks.widened(region, grid, (0, 1, 1))
    deviation = _deviation(box.mask, masks.values_in_box(image, box))
    deep = masks.shrunk(masks.shrunk(box.mask))
    trimmed = deep | (box.mask & (deviation <= _RARE))
    trimmed = trimmed if trimmed.any() else box.mask
    inner, near = masks.shrunk(trimmed), grown(trimmed)
    found = [
        (deviation <= _POSSIBLE) & _without_satellites(box),
        trimmed | (near & (deviation <= _PLAUSIBLE)),
        inner | (trimmed & (deviation <= _TYPICAL)),
        inner,
        inner | _without_highest(trimmed, _outward(trimmed, grid), 1 / 10),
        _smoothed(trimmed, trimmed | (near & (deviation <= _RARE)), grid),
        _without_ends(trimmed),
    ]
    # A calcification or a clip blooms into the pixels around it, and streaks them.
    far = deep & (deviation > _POSSIBLE)
    spoilt = far | (grown(far) & (deviation > _PLAUSIBLE))
    found = [new & ~spoilt for new in found]
    return [masks.cut(new, box) if 2 * new.sum() >= box.mask.sum() else region for new in found]


def rounder(region: Region, grid: Grid) -> tuple[Region, ...]:
    """Return the region without its outermost seventh, and without the tenth that juts out most.

    Where a part of a lesion's shape is unknown, these show how much such a part can matter.
    """
    jutting = -_blurred(region.mask, grid, 2 * _SMOOTHING_MM)[region.mask]
    ranks = (_outward(region.mask, grid), 1 / 7), (jutting, 1 / 10)
    return tuple(masks.cut(_without_highest(region.mask, *rank), region) for rank in ranks)


def more_even(image: Image, region: Region) -> Region:
    """Return the region without the least typical of its outer two pixels, a twentieth of it.

    Where a part of a lesion's values is unknown, this shows how much such a part can matter.
    """
    mask = region.mask
    deviation = np.nan_to_num(_deviation(mask, masks.values_in_box(image, region)))
    untypical = np.where(masks.shrunk(masks.shrunk(mask)), 0, deviation)
    return masks.cut(_without_highest(mask, untypical[mask], 1 / 20), region)


def _deviation(mask: Array, values: Array) -> Array:
    """Return how many standard deviations each value lies from the lesion's median."""
    low, middle, high = np.percentile(values[mask], [15.87, 50, 84.13])
    return np.asarray(np.abs(values - middle) / max((high - low) / 2, 1e-9))


def _outward(mask: Array, grid: Grid) -> Array:
    """Return how far each of the mask's voxels lies from its centre."""
    points = np.argwhere(mask) * grid.spacing[::-1]
    return np.asarray(np.linalg.norm(points - points.mean(axis=0), axis=1).round(6))


def _without_highest(mask: Array, rank: Array, share: float) -> Array:
    """Return the mask without that share of its voxels which rank highest."""
    kept = mask.copy()
    kept[mask] = rank <= np.quantile(rank, 1 - share)
    return kept


def _blurred(mask: Array, grid: Grid, millimetres: float) -> Array:
    # SciPy is slow to load, so it is imported on use.
    from scipy import ndimage

    widths = millimetres / np.array(grid.spacing[::-1])
    blurred = ndimage.gaussian_filter(mask, widths, output=float, mode="constant", truncate=2.5)
    # Rounding hides the order in which the axes were filtered.
    return np.asarray(blurred.round(9))


def _smoothed(mask: Array, allowed: Array, grid: Grid) -> Array:
    """Return a mask of about the same volume, with its bumps flattened and its dents filled."""
    blurred = _blurred(mask, grid, _SMOOTHING_MM)
    rank = mask.size - max(int(mask.sum()), 1)
    return np.asarray(allowed & (blurred >= np.partition(blurred, rank, axis=None)[rank]))


def _without_ends(mask: Array) -> Array:
    """Return the mask without its first and last slice, where the lesion fades out in them."""
    areas, found = mask.sum(axis=(1, 2)), mask.copy()
    for end in (0, -1):
        if len(mask) > 3 and areas[end] < areas.max() / 2:
            found[end] = False
    return found


def _without_satellites(box: Region) -> Array:
    parts = masks.parts_of(box)
    largest = [part for part in parts if 4 * part.mask.sum() > parts[0].mask.sum()]
    return masks.joined([Region(box.start, np.zeros_like(box.mask)), *largest]).mask
