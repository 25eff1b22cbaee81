"""The statistics that run length, size zone and dependence matrices share.

Each counts groups of voxels by grey level i and size j. With p(i,j) the share of the groups,
an emphasis is the sum of p(i,j) times i^2 (high), 1/i^2 (low), j^2 (large) or 1/j^2 (small).
"""

import math
from typing import NamedTuple

import numpy as np

from nacrad.features.compiling import kernel
from nacrad.imaging.volume import Array


class Emphases(NamedTuple):
    groups: float
    small: float
    large: float
    low: float
    high: float
    small_low: float
    small_high: float
    large_low: float
    large_high: float
    level_variance: float
    size_variance: float
    level_non_uniformity: float  # the sum of squared counts by level, over the number of groups
    size_non_uniformity: float
    level_non_uniformity_normalised: float  # the same, over that number once more
    size_non_uniformity_normalised: float
    entropy: float


def emphases(matrices: Array, sizes: Array) -> Emphases:
    """The mean over matrices indexed [matrix, level, k], whose column k counts `sizes[k]`."""
    return Emphases(*_mean_emphases(matrices, sizes).tolist())


@kernel
def _mean_emphases(matrices: Array, sizes: Array) -> Array:
    mean = np.zeros(16)
    for matrix in matrices:
        for n, value in enumerate(_emphases(matrix, sizes)):
            mean[n] += value / len(matrices)
    return mean


@kernel
def _emphases(matrix: Array, sizes: Array) -> tuple[float, ...]:
    by_level, by_size = np.zeros(len(matrix)), np.zeros(len(sizes))
    groups = small_low = small_high = large_low = large_high = information = 0.0
    for i in range(1, len(matrix)):
        high = float(i * i)
        for k in range(len(sizes)):
            count = float(matrix[i, k])
            if count > 0:
                large = float(sizes[k]) ** 2
                groups += count
                by_level[i] += count
                by_size[k] += count
                small_low += count / (large * high)
                small_high += count * high / large
                large_low += count * large / high
                large_high += count * large * high
                information += count * math.log2(count)
    low, high, level_variance, level_squares = _marginal(by_level, np.arange(len(matrix)), groups)
    small, large, size_variance, size_squares = _marginal(by_size, sizes, groups)
    return (
        groups,
        small,
        large,
        low,
        high,
        small_low / groups,
        small_high / groups,
        large_low / groups,
        large_high / groups,
        level_variance,
        size_variance,
        level_squares / groups,
        size_squares / groups,
        level_squares / groups**2,
        size_squares / groups**2,
        max(math.log2(groups) - information / groups, 0.0),
    )


@kernel
def _marginal(counts: Array, values: Array, groups: float) -> tuple[float, float, float, float]:
    """The means of 1/v^2 and v^2, the variance of v, and the sum of squared counts."""
    mean = inverse = square = variance = squared_counts = 0.0
    for k in range(len(counts)):
        mean += counts[k] * values[k]
    mean /= groups
    for k in range(len(counts)):
        if counts[k] > 0:
            value = float(values[k])
            inverse += counts[k] / value**2
            square += counts[k] * value**2
            variance += counts[k] * (value - mean) ** 2
            squared_counts += counts[k] ** 2
    return inverse / groups, square / groups, variance / groups, squared_counts
