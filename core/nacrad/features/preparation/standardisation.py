"""Histogram standardisation puts MR intensities on one scale (Nyul, Udupa and Zhang, 2000)."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from nacrad.arrays import Array
from nacrad.features.parameters.settings import LANDMARKS
from nacrad.imaging.geometry.limits import check_volume
from nacrad.imaging.geometry.volume import Grid, Image, Region
from nacrad.refusal import Refusal

# The first and the last landmark are mapped to these values.
_SCALE = 0.0, 1000.0


def landmarks_of(image: Image, lesion: Region) -> Array:
    """Return percentiles of the foreground: the voxels outside the lesion, above their mean.

    A lesion of over 1% of the foreground would be the last landmark itself, and so be made equally
    bright in every patient.
    """
    # The foreground is gathered and then joined, and it can be nearly all of the image.
    check_volume(image.grid.shape, 2 * image.dtype.itemsize, "Standardising")
    planes, inside = range(image.grid.shape[0]), _on_grid(lesion, image.grid)

    def outside(z: int) -> Array:
        mask = inside.plane(z)
        return image.plane(z)[mask == 0] if mask.any() else image.plane(z)

    sums, counts = np.array([(v.sum(dtype=np.float64), v.size) for v in map(outside, planes)]).T
    mean = sums.sum() / max(counts.sum(), 1)
    foreground = np.concatenate([values[values > mean] for values in map(outside, planes)])
    if len(foreground) and math.isfinite(mean):
        found = np.percentile(foreground, LANDMARKS, overwrite_input=True).astype(np.float64)
        if found[0] < found[-1]:
            return np.asarray(found)
    raise Refusal(
        "invalid-voxels",
        "The image is flat or has NaN values around the lesion, so it cannot be standardised.",
        "Check the image.",
    )


def _on_grid(lesion: Region, grid: Grid) -> Image:
    """Return an image on the grid that is above 0 wherever the lesion reaches."""
    own = lesion.grid or grid

    def plane(z: int) -> Array:
        found = np.zeros(own.shape[1:], np.uint8)
        if lesion.start[0] <= z < lesion.stop[0]:
            found[lesion.box[1:]] = lesion.mask[z - lesion.start[0]]
        return found

    mask = Image(own, np.dtype(np.uint8), plane)
    if own == grid:
        return mask
    # SimpleITK is slow to load, so it is imported on use.
    from nacrad.imaging.geometry.reslicing import resliced

    return resliced(mask.around(lesion, [1, 1, 1])[0], grid)


def standard_scale(landmarks: Sequence[Array]) -> list[float]:
    """Return the mean of several images' landmarks, each first stretched to span the scale."""
    stretched = [np.interp(each, each[[0, -1]], _SCALE) for each in landmarks]
    # They are sorted, so that the order of the images cannot change the sum's rounding.
    values, firsts = np.unique(np.sort(stretched, axis=0).mean(axis=0), return_index=True)
    # Few grey levels make percentiles equal. Those are spread out, or they would flatten images.
    firsts[-1] = len(LANDMARKS) - 1
    spread = np.interp(LANDMARKS, np.take(LANDMARKS, firsts), values)
    return [round(value, 4) for value in spread.tolist()]


def standardised(image: Image, lesion: Region, standard: Sequence[float]) -> Image:
    """Map the image's landmarks onto the standard ones, linearly between them.

    Beyond them, the slope is that from the first landmark to the last. An enhancing lesion lies
    beyond the last, and the last interval alone can be as narrow as noise.
    """

    @functools.cache
    def knots() -> tuple[Array, Array]:
        own, tied = np.unique(landmarks_of(image, lesion), return_inverse=True)
        return own, np.bincount(tied, standard) / np.bincount(tied)

    def plane(z: int) -> Array:
        (own, to), values = knots(), image.plane(z).astype(np.float64)
        beyond = values - values.clip(own[0], own[-1])
        return np.asarray(np.interp(values, own, to) + beyond * np.ptp(to) / np.ptp(own))

    return Image(image.grid, np.dtype(np.float64), plane)
