"""Grey level runs: unbroken lines of one level, with features averaged over the directions."""

import math

import numpy as np

from nacrad.features.compiling import kernel, unsigned
from nacrad.features.emphases import emphases
from nacrad.features.levels import Levels
from nacrad.features.names import FAMILIES
from nacrad.imaging.volume import Array


def features(levels: Levels) -> dict[str, float]:
    lattice = levels.lattice
    offsets = lattice.offsets[lattice.aligned]
    if not len(offsets):
        return dict.fromkeys(FAMILIES["glrlm"], math.nan)
    matrices = np.zeros((len(offsets), len(levels.histogram), lattice.longest_side), np.uint32)
    _count_runs(levels.box, lattice.voxels, offsets, matrices)
    runs = emphases(matrices, np.arange(1, lattice.longest_side + 1))
    return {
        "GrayLevelNonUniformity": runs.level_non_uniformity,
        "GrayLevelNonUniformityNormalized": runs.level_non_uniformity_normalised,
        "GrayLevelVariance": runs.level_variance,
        "HighGrayLevelRunEmphasis": runs.high,
        "LongRunEmphasis": runs.large,
        "LongRunHighGrayLevelEmphasis": runs.large_high,
        "LongRunLowGrayLevelEmphasis": runs.large_low,
        "LowGrayLevelRunEmphasis": runs.low,
        "RunEntropy": runs.entropy,
        "RunLengthNonUniformity": runs.size_non_uniformity,
        "RunLengthNonUniformityNormalized": runs.size_non_uniformity_normalised,
        "RunPercentage": runs.groups / len(lattice.voxels),
        "RunVariance": runs.size_variance,
        "ShortRunEmphasis": runs.small,
        "ShortRunHighGrayLevelEmphasis": runs.small_high,
        "ShortRunLowGrayLevelEmphasis": runs.small_low,
    }


@kernel
def _count_runs(box: Array, voxels: Array, offsets: Array, matrices: Array) -> None:
    # Without a branch per voxel: counting how far into its run each voxel lies gives the number
    # of runs of at least each length, and the differences of those are the matrix.
    depth = np.zeros(len(box), np.uint32)
    for direction in range(len(offsets)):
        offset, matrix = offsets[direction], matrices[direction]
        for n in range(len(voxels)):
            at = voxels[n]
            behind = unsigned(at - offset)
            level = box[at]
            reached = depth[behind] * (box[behind] == level)
            depth[at] = reached + 1
            matrix[level, unsigned(reached)] += 1
        for level in range(matrix.shape[0]):
            for k in range(matrix.shape[1] - 1):
                matrix[level, k] -= matrix[level, k + 1]
