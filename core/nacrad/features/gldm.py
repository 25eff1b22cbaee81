"""Grey level dependence: each voxel, with those of its 26 neighbours that share its level."""

import numpy as np

from nacrad.features.compiling import kernel, unsigned
from nacrad.features.emphases import emphases
from nacrad.features.levels import Levels
from nacrad.imaging.volume import Array


def features(levels: Levels) -> dict[str, float]:
    lattice = levels.lattice
    sizes = np.arange(1, 2 * len(lattice.offsets) + 2)
    matrix = np.zeros((1, len(levels.histogram), len(sizes)), np.uint32)
    _count_dependences(levels.box, lattice.voxels, lattice.offsets, matrix[0])
    dependences = emphases(matrix, sizes)
    return {
        "DependenceEntropy": dependences.entropy,
        "DependenceNonUniformity": dependences.size_non_uniformity,
        "DependenceNonUniformityNormalized": dependences.size_non_uniformity_normalised,
        "DependenceVariance": dependences.size_variance,
        "GrayLevelNonUniformity": dependences.level_non_uniformity,
        "GrayLevelVariance": dependences.level_variance,
        "HighGrayLevelEmphasis": dependences.high,
        "LargeDependenceEmphasis": dependences.large,
        "LargeDependenceHighGrayLevelEmphasis": dependences.large_high,
        "LargeDependenceLowGrayLevelEmphasis": dependences.large_low,
        "LowGrayLevelEmphasis": dependences.low,
        "SmallDependenceEmphasis": dependences.small,
        "SmallDependenceHighGrayLevelEmphasis": dependences.small_high,
        "SmallDependenceLowGrayLevelEmphasis": dependences.small_low,
    }


@kernel
def _count_dependences(box: Array, voxels: Array, offsets: Array, matrix: Array) -> None:
    # Whole stretches of the box at a time, inside the region or not: that vectorises.
    first, count = np.int64(voxels[0]), np.int64(voxels[-1]) + 1 - np.int64(voxels[0])
    alike = np.zeros(len(box), np.uint16)
    for offset in offsets:
        for n in range(count):
            at = first + n
            level = box[unsigned(at)]
            alike[unsigned(at)] += np.uint16(box[unsigned(at - offset)] == level) + np.uint16(
                box[unsigned(at + offset)] == level
            )
    for at in voxels:
        matrix[box[at], alike[at]] += 1
