"""Discretisation turns a region's intensities into grey levels."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nacrad.arrays import Array
from nacrad.features.parameters.settings import MAX_LEVELS, ImageSettings
from nacrad.features.texture.lattice import Lattice
from nacrad.kernels import kernel, unsigned
from nacrad.refusal import Refusal


@dataclass(frozen=True)
class Levels:
    """A region's grey levels are numbered from 1 up. An empty level keeps its number."""

    settings: ImageSettings
    spacing: tuple[float, ...]
    lattice: Lattice
    values: Array  # the intensities, in the order of the lattice's voxels
    box: Array  # the level at each place of the lattice, 0 outside the region
    histogram: Array  # voxels by level; its last entry is the highest level
    cache: dict[object, Any] = field(default_factory=dict)  # what families share

    @classmethod
    def of(
        cls, values: Array, lattice: Lattice, settings: ImageSettings, spacing: tuple[float, ...]
    ) -> "Levels":
        edges = _edges(values, settings)
        values = values.astype(np.float64, copy=False)
        box = np.zeros(len(lattice.inside), np.uint16)
        binned = values.clip(*settings.bin_range) if settings.bin_range else values
        histogram = _assign(binned, edges, lattice.voxels, box)
        return cls(settings, spacing, lattice, values, box, histogram)

    @property
    def top(self) -> int:
        return len(self.histogram) - 1


def _edges(values: Array, settings: ImageSettings) -> Array:
    """Return the edges of half-open bins. As in pyradiomics, they have the image's precision."""
    lowest, highest, width = values.min(), values.max(), settings.bin_width
    if values.dtype.kind != "f":
        lowest, highest = float(lowest), float(highest)
    if not math.isfinite(highest - lowest):
        raise Refusal(
            "invalid-voxels",
            "The image has NaN or infinite values in or beside the lesion.",
            "Export the image again.",
        )
    if settings.bin_count:
        lowest, highest = settings.bin_range or (lowest, highest)
        if lowest == highest:
            lowest, highest = lowest - 0.5, highest + 0.5
        edges = np.linspace(lowest, highest, settings.bin_count + 1).astype(np.float64)
        edges[-1] = np.inf
        return edges
    if (highest - lowest) / width > MAX_LEVELS:
        raise Refusal(
            "too-many-levels",
            f"A bin width of {width:g} gives the lesion more than {MAX_LEVELS} grey levels.",
            "Choose a larger binWidth.",
        )
    edges = np.arange(lowest - lowest % width, highest + 2 * width, width, dtype=np.float64)
    if len(edges) < 2 or not edges[0] < edges[1]:
        raise Refusal(
            "invalid-voxels",
            f"The values are too large for their precision to tell bins of {width:g} apart.",
            "Choose a larger binWidth, or normalize.",
        )
    return np.append(edges, np.inf)


@kernel
def _assign(values: Array, edges: Array, voxels: Array, box: Array) -> Array:
    """Write each voxel's level into `box`, and return the histogram.

    Level n lies from `edges[n - 1]` up to `edges[n]`.
    """
    last = len(edges) - 2
    first, per_unit = edges[0], last / (edges[last] - edges[0]) if edges[last] > edges[0] else 0.0
    # There are four tallies, so that a run of one level does not wait on a single counter.
    tallies = np.zeros((len(edges), 4), np.int64)
    for n in range(len(values)):
        value = values[n]
        level = unsigned(max(0, min(int((value - first) * per_unit), last))) + unsigned(1)
        # Rounding can put the product in the wrong bin, so the edges decide.
        if not edges[level - unsigned(1)] <= value < edges[level]:
            level = unsigned(1)
            while value >= edges[level]:
                level += unsigned(1)
        box[voxels[n]] = level
        tallies[level, n & 3] += 1
    histogram, top = np.empty(len(edges), np.int64), 0
    for k in range(len(edges)):
        histogram[k] = tallies[k, 0] + tallies[k, 1] + tallies[k, 2] + tallies[k, 3]
        top = k if histogram[k] else top
    return histogram[: top + 1]
