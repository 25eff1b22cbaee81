"""Run length, size zone and dependence matrices share these statistics.

Each counts groups of voxels by grey level i and size j. With p(i,j) the share of the groups,
an emphasis is the sum of p(i,j) times i^2 (high), 1/i^2 (low), j^2 (large) or 1/j^2 (small).
"""

from typing import NamedTuple

import numpy as np

from nacrad.arrays import Array
from nacrad.features.texture.matrices import Entries, mean_by_region, span, spread
from nacrad.features.texture.windows import Scope, region_count, whole_of
from nacrad.kernels import kernel


class Emphases(NamedTuple):
    """Each field has a value for each region."""

    small: Array
    large: Array
    low: Array
    high: Array
    small_low: Array
    small_high: Array
    large_low: Array
    large_high: Array
    level_variance: Array
    size_variance: Array
    level_non_uniformity: Array  # the sum of squared counts by level, over the number of groups
    size_non_uniformity: Array
    level_non_uniformity_normalised: Array  # the same, over that number once more
    size_non_uniformity_normalised: Array
    entropy: Array
    percentage: Array  # groups per voxel


def emphases(groups: Entries, sizes: Array, scope: Scope) -> Emphases:
    """Return the statistics. An entry's row is its level, and its column indexes `sizes`."""
    values = _emphases(groups, sizes, whole_of(scope).top)
    return Emphases(*mean_by_region(values, region_count(scope)))


@kernel
def _emphases(groups: Entries, sizes: Array, top: int) -> Array:
    out = np.empty((16, len(groups.starts) - 1))
    zeros = np.zeros((top + 1) * len(sizes))
    for m in range(out.shape[1]):
        count = small = large = low = high = level_sum = size_sum = 0.0
        small_low = small_high = large_low = large_high = level_spread = size_spread = 0.0
        for n in span(groups, m):
            weight, i, j = groups.weights[n], float(groups.rows[n]), float(sizes[groups.columns[n]])
            over_i, over_j = 1 / (i * i), 1 / (j * j)
            count += weight
            level_sum, size_sum = level_sum + weight * i, size_sum + weight * j
            small, large = small + weight * over_j, large + weight * j * j
            low, high = low + weight * over_i, high + weight * i * i
            small_low += weight * over_j * over_i
            small_high += weight * over_j * i * i
            large_low += weight * j * j * over_i
            large_high += weight * j * j * i * i
        level_mean, size_mean = level_sum / count, size_sum / count
        for n in span(groups, m):
            level_spread += groups.weights[n] * (groups.rows[n] - level_mean) ** 2
            size_spread += groups.weights[n] * (sizes[groups.columns[n]] - size_mean) ** 2
        sums = (small, large, low, high, small_low, small_high, large_low, large_high)
        for feature, value in enumerate((*sums, level_spread, size_spread)):
            out[feature, m] = value / count
        by_level, by_size = spread(groups, m, 1, 0, zeros)[1], spread(groups, m, 0, 1, zeros)[1]
        out[10, m], out[11, m] = by_level * count, by_size * count
        out[12, m], out[13, m] = by_level, by_size
        out[14, m], out[15, m] = spread(groups, m, len(sizes), 1, zeros)[0], count / size_sum
    return out
