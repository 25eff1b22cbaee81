"""The family `firstorder` holds the statistics of a region's intensities."""

import math
from collections.abc import Set

import numpy as np

from nacrad.arrays import Array
from nacrad.features.texture.matrices import Entries, spread
from nacrad.features.texture.windows import Scope, Windows, whole_of
from nacrad.kernels import kernel, summing_kernel

_NAMES = (
    *("Minimum", "10Percentile", "Median", "90Percentile", "Maximum"),
    *("InterquartileRange", "Range", "Mean", "Variance", "StandardDeviation"),
    *("Skewness", "Kurtosis", "MeanAbsoluteDeviation", "RobustMeanAbsoluteDeviation"),
    *("Energy", "TotalEnergy", "RootMeanSquared"),
)
_OF_LEVELS = ("Entropy", "Uniformity")


def features(scope: Scope, wanted: Set[str]) -> dict[str, Array]:
    whole = whole_of(scope)
    found: dict[str, Array] = {}
    if not wanted.isdisjoint(_NAMES):
        # The mean is taken before sorting, because a flat region's higher moments describe
        # nothing but the mean's rounding error.
        if isinstance(scope, Windows):
            rows = scope.values
            means, counts = np.nanmean(rows, axis=1), np.count_nonzero(scope.levels, axis=1)
        else:
            rows = scope.values[None]
            means, counts = rows.sum(axis=1) / rows.size, np.array([rows.size])
        shift, volume = whole.settings.voxel_array_shift, math.prod(whole.spacing)
        found |= zip(_NAMES, _statistics(np.sort(rows), counts, means, shift, volume), strict=True)
    if not wanted.isdisjoint(_OF_LEVELS):
        found |= zip(_OF_LEVELS, _of_levels(_histograms(scope), whole.top), strict=True)
    return found


def _histograms(scope: Scope) -> Entries:
    if not isinstance(scope, Windows):
        return Entries.of(scope.histogram[:, None].astype(np.uint32))
    levels = scope.levels.ravel()
    starts = np.arange(0, len(levels) + 1, scope.levels.shape[1])
    return Entries(levels, levels, (levels > 0).astype(np.float64), starts)


@kernel
def _of_levels(histograms: Entries, top: int) -> Array:
    out, zeros = np.empty((2, len(histograms.starts) - 1)), np.zeros(top + 1)
    for region in range(out.shape[1]):
        out[0, region], out[1, region] = spread(histograms, region, 1, 0, zeros)
    return out


@kernel
def _statistics(ordered: Array, counts: Array, means: Array, shift: int, volume: float) -> Array:
    """Return the features in `_NAMES`, as [feature, region].

    Moments are those of the population, and kurtosis is 3 for a normal distribution. Energy is the
    sum of (x + shift)^2. The robust deviation is over the values from the 10th to the 90th
    percentile.
    """
    out = np.empty((17, len(ordered)))
    for region in range(len(ordered)):
        count, mean = counts[region], means[region]
        values = ordered[region, :count]
        p10, p90 = _percentile(values, 0.1), _percentile(values, 0.9)
        start, stop = int((count - 1) * 0.1), min(int((count - 1) * 0.9) + 1, count)
        start += values[start] < p10
        while start > 0 and values[start - 1] >= p10:
            start -= 1
        while stop < count and values[stop] <= p90:
            stop += 1
        middle = values[start:stop]
        _, deviation, variance, third, fourth = _moments(values, mean)
        mean_square = variance + (mean + shift) ** 2
        found = (
            values[0],
            p10,
            _percentile(values, 0.5),
            p90,
            values[-1],
            _percentile(values, 0.75) - _percentile(values, 0.25),
            values[-1] - values[0],
            mean,
            variance,
            math.sqrt(variance),
            third / variance**1.5 if variance else 0.0,
            fourth / variance**2 if variance else 0.0,
            deviation,
            _moments(middle, mean + _moments(middle, mean)[0])[1],
            mean_square * count,
            mean_square * count * volume,
            math.sqrt(mean_square),
        )
        for feature in range(len(found)):
            out[feature, region] = found[feature]
    return out


@kernel
def _percentile(ordered: Array, quantile: float) -> float:
    position = (len(ordered) - 1) * quantile
    below = int(position)
    low, high = float(ordered[below]), float(ordered[min(below + 1, len(ordered) - 1)])
    share = position - below
    return low + (high - low) * share if share < 0.5 else high - (high - low) * (1 - share)


@summing_kernel
def _moments(values: Array, centre: float) -> tuple[float, float, float, float, float]:
    """Return the means of d, |d|, d^2, d^3 and d^4, where d is the distance from the centre."""
    first = absolute = second = third = fourth = 0.0
    for n in range(len(values)):
        distance = values[n] - centre
        square = distance * distance
        first += distance
        absolute += abs(distance)
        second += square
        third += square * distance
        fourth += square * square
    count = len(values)
    return first / count, absolute / count, second / count, third / count, fourth / count
