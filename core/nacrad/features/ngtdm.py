"""Neighbourhood grey tone difference: how far each voxel is from the mean of its neighbours."""

import numpy as np

from nacrad.features.compiling import kernel, unsigned
from nacrad.features.levels import Levels
from nacrad.features.names import FAMILIES
from nacrad.imaging.volume import Array

_FLAT_COARSENESS = 1e6


def features(levels: Levels) -> dict[str, float]:
    lattice = levels.lattice
    differences = np.zeros(len(levels.histogram))
    _sum_differences(levels.box, lattice.inside, lattice.voxels, lattice.offsets, differences)
    grey = np.flatnonzero(levels.histogram)
    found = _statistics(grey, levels.histogram[grey], differences[grey])
    return dict(zip(FAMILIES["ngtdm"], found, strict=True))


@kernel
def _sum_differences(
    box: Array, inside: Array, voxels: Array, offsets: Array, differences: Array
) -> None:
    first, count = np.int64(voxels[0]), np.int64(voxels[-1]) + 1 - np.int64(voxels[0])
    totals, neighbours = np.zeros(len(box), np.uint32), np.zeros(len(box), np.uint8)
    for offset in offsets:
        for n in range(count):
            at = first + n
            totals[unsigned(at)] += box[unsigned(at - offset)] + box[unsigned(at + offset)]
        for n in range(count):
            at = first + n
            neighbours[unsigned(at)] += (
                inside[unsigned(at - offset)] + inside[unsigned(at + offset)]
            )
    for at in voxels:
        if neighbours[at]:
            differences[box[at]] += abs(box[at] - totals[at] / neighbours[at])


@kernel
def _statistics(grey: Array, counts: Array, differences: Array) -> tuple[float, ...]:
    """Busyness, Coarseness, Complexity, Contrast and Strength, after Amadasun and King (1989)."""
    size = len(grey)
    voxels = total = weighted = 0.0
    for i in range(size):
        voxels += counts[i]
    for i in range(size):
        total += differences[i]
        weighted += counts[i] / voxels * differences[i]
    spread = complexity = contrast = strength = 0.0
    for i in range(size):
        p = counts[i] / voxels
        for j in range(i):
            q, gap = counts[j] / voxels, grey[i] - grey[j]
            spread += 2 * abs(grey[i] * p - grey[j] * q)
            complexity += 2 * gap * (p * differences[i] + q * differences[j]) / (p + q)
            contrast += 2 * p * q * gap * gap
            strength += 2 * (p + q) * gap * gap
    return (
        weighted / spread if spread else 0.0,
        1 / weighted if weighted else _FLAT_COARSENESS,
        complexity / voxels,
        contrast * total / (voxels * size * (size - 1)) if size > 1 else 0.0,
        strength / total if total else 0.0,
    )
