"""An outline is varied in small ways, as a second careful reader might have drawn it."""

import numpy as np

from nacrad.arrays import Array
from nacrad.imaging.checks import masks
from nacrad.imaging.geometry.volume import Image, Region
from nacrad.imaging.placement.placement import Placement

# A value is foreign to the lesion, or typical of it, by these many standard deviations.
_FOREIGN, _TYPICAL = 3.5, 2.0


def variations(placement: Placement) -> list[Region]:
    """Return the six variations of the lesion's outline, and then the placement's alternatives."""
    return [*variations_of_region(placement.image, placement.region), *placement.alternatives]


def variations_of_region(image: Image, region: Region) -> list[Region]:
    """Return six variations of a region. None leaves its slices, or goes over a pixel beyond it.

    One that would leave less than half of the region is the region itself.
    """
    box = masks.widened(region, region.grid or image.grid, (0, 1, 1))
    mask, values = box.mask, masks.values_in_box(image, box)
    deviation = _deviation(mask, values)
    cover = _cover(mask)
    rim = masks.grown(mask) & ~mask
    plausible = deviation <= _FOREIGN
    foreign = ~plausible & ~masks.shrunk(masks.shrunk(mask))
    trimmed = mask & ~foreign
    found = [
        trimmed,
        trimmed | (rim & (deviation <= _TYPICAL)),
        mask & (cover > 11),
        mask | (rim & plausible & (cover >= 4)),
        _without_ends(mask),
        _main_part(box) & (cover >= 8) | (~mask & plausible & (cover > 8)),
    ]
    return [masks.cut(new, box) if 2 * new.sum() >= mask.sum() else region for new in found]


def _deviation(mask: Array, values: Array) -> Array:
    """Return how many standard deviations each value lies from the lesion's median."""
    low, middle, high = np.percentile(values[mask], [15.87, 50, 84.13])
    return np.asarray(np.abs(values - middle) / max((high - low) / 2, 1e-9))


def _cover(mask: Array) -> Array:
    """Return the sixteenths of each pixel's neighbourhood that the mask covers."""
    padded = np.pad(mask, [(0, 0), (1, 1), (1, 1)]).astype(np.uint8)
    rows = padded[:, :-2] + 2 * padded[:, 1:-1] + padded[:, 2:]
    return np.asarray(rows[:, :, :-2] + 2 * rows[:, :, 1:-1] + rows[:, :, 2:])


def _without_ends(mask: Array) -> Array:
    """Return the mask without its first and last slice, where the lesion fades out in them."""
    areas, found = mask.sum(axis=(1, 2)), mask.copy()
    for end in (0, -1):
        if len(mask) > 3 and areas[end] < areas.max() / 2:
            found[end] = False
    return found


def _main_part(box: Region) -> Array:
    """Return the mask without its satellites."""
    parts = masks.parts_of(box)
    largest = [part for part in parts if 4 * part.mask.sum() > parts[0].mask.sum()]
    return masks.joined([Region(box.start, np.zeros_like(box.mask)), *largest]).mask
