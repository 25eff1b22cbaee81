"""Discretisation: intensities to grey levels."""

from dataclasses import dataclass

import numpy as np

from nacrad.features.compiling import kernel, unsigned
from nacrad.features.lattice import Lattice
from nacrad.imaging.volume import Array
from nacrad.refusal import Refusal

MAX_LEVELS = 4096


@dataclass(frozen=True)
class Levels:
    """Grey levels from 1 up. An empty level keeps its number."""

    lattice: Lattice
    box: Array  # the level at each place of the lattice, 0 outside the region
    histogram: Array  # voxels by level; its last entry is the highest level


def discretise(values: Array, lattice: Lattice, width: float) -> Levels:
    """Half-open bins of a fixed width, from the multiple of it just below the minimum."""
    lowest, highest = values.min(), values.max()
    if values.dtype.kind != "f":
        lowest, highest = float(lowest), float(highest)
    if (highest - lowest) / width > MAX_LEVELS:
        raise Refusal(
            "too-many-levels",
            f"A bin width of {width:g} gives the lesion more than {MAX_LEVELS} grey levels.",
            "Choose a larger binWidth.",
        )
    # Single-precision images get their first edge in single precision, as in pyradiomics.
    edges = np.arange(lowest - lowest % width, highest + 2 * width, width, dtype=np.float64)
    box = np.zeros(len(lattice.inside), np.uint16)
    histogram = _assign(
        values.astype(np.float64, copy=False),
        np.concatenate(([-np.inf], edges, [np.inf])),
        1 / width,
        lattice.voxels,
        box,
    )
    return Levels(lattice, box, histogram[: np.flatnonzero(histogram)[-1] + 1])


@kernel
def _assign(values: Array, edges: Array, per_unit: float, voxels: Array, box: Array) -> Array:
    histogram = np.zeros(len(edges), np.int64)
    top = len(edges) - 2
    for n in range(len(values)):
        value = values[n]
        # The product can be one off; the edges have the last word.
        level = max(1, min(int((value - edges[1]) * per_unit) + 1, top))
        level += (value >= edges[unsigned(level + 1)]) - (value < edges[unsigned(level)])
        level = max(level, 1)
        box[voxels[n]] = level
        histogram[unsigned(level)] += 1
    return histogram
