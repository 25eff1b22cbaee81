"""Histogram standardisation (Nyul, Udupa and Zhang, 2000): MR intensities on one scale."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from nacrad.features.settings import LANDMARKS
from nacrad.imaging.volume import Array, Image
from nacrad.refusal import Refusal

# What the first and the last landmark become.
_SCALE = 0.0, 1000.0


def landmarks_of(image: Image) -> Array:
    """Percentiles of the foreground: the voxels above the mean of the whole volume."""
    planes = range(image.grid.shape[0])
    mean = sum(float(image.plane(z).sum(dtype=np.float64)) for z in planes)
    mean /= math.prod(image.grid.shape)
    foreground = np.concatenate([plane[plane > mean] for plane in map(image.plane, planes)])
    if len(foreground) and math.isfinite(mean):
        found = np.percentile(foreground, LANDMARKS, overwrite_input=True).astype(np.float64)
        if found[0] < found[-1]:
            return np.asarray(found)
    raise Refusal(
        "invalid-voxels",
        "The image is flat or has NaN values, so its histogram cannot be standardised.",
        "Check the image.",
    )


def standard_scale(landmarks: Sequence[Array]) -> list[float]:
    """The mean of several images' landmarks, after each image's span is stretched to the scale."""
    stretched = [np.interp(each, each[[0, -1]], _SCALE) for each in landmarks]
    # Sorted, so that the order of the images cannot change the sum's rounding.
    values, firsts = np.unique(np.sort(stretched, axis=0).mean(axis=0), return_index=True)
    # Few grey levels make percentiles equal. Those are spread out, or they would flatten images.
    firsts[-1] = len(LANDMARKS) - 1
    spread = np.interp(LANDMARKS, np.take(LANDMARKS, firsts), values)
    return [round(value, 4) for value in spread.tolist()]


def standardised(image: Image, standard: Sequence[float]) -> Image:
    """Linear between landmarks; the first and the last piece go on beyond them."""

    @functools.cache
    def knots() -> tuple[Array, Array]:
        own, tied = np.unique(landmarks_of(image), return_inverse=True)
        return own, np.bincount(tied, standard) / np.bincount(tied)

    def plane(z: int) -> Array:
        (own, to), values = knots(), image.plane(z).astype(np.float64)
        slopes = np.diff(to) / np.diff(own)
        below, above = (values - own[0]).clip(max=0), (values - own[-1]).clip(min=0)
        return np.asarray(np.interp(values, own, to) + below * slopes[0] + above * slopes[-1])

    return Image(image.grid, np.dtype(np.float64), plane)
