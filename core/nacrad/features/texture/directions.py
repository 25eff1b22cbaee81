"""Texture looks for a voxel's neighbours in these directions."""

import functools
import itertools

import numpy as np

from nacrad.arrays import Array

Steps = tuple[tuple[int, ...], ...]

_ORDERS = {"manhattan": 1, "euclidean": 2, "infinity": np.inf}


@functools.cache
def steps(axes: tuple[int, ...], distances: tuple[int, ...] = (1,)) -> Steps:
    """Return one of each opposite pair of (z, y, x) steps whose longest part is in `distances`."""
    reach = max(distances)
    choices = (range(-reach, reach + 1) if axis in axes else (0,) for axis in range(3))
    return tuple(
        step
        for step in itertools.product(*choices)
        if step > (0, 0, 0) and max(map(abs, step)) in distances
    )


def lengths(directions: Steps, spacing: tuple[float, ...], norm: str) -> Array | None:
    """Return each step's length in millimetres, or None for the norm `no_weighting`."""
    if norm not in _ORDERS:
        return None
    return np.asarray(np.linalg.norm(np.multiply(directions, spacing[::-1]), _ORDERS[norm], axis=1))
