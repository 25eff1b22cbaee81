"""First-order statistics of the region's intensities."""

import math

import numpy as np

from nacrad.features.compiling import kernel
from nacrad.features.levels import Levels
from nacrad.imaging.volume import Array


def features(values: Array, levels: Levels, voxel_volume: float, shift: float) -> dict[str, float]:
    """Moments are those of the population, and kurtosis is 3 for a normal distribution.

    Energy is the sum of (x + shift)^2. Entropy and Uniformity are over grey levels. The robust
    deviation is over the values from the 10th to the 90th percentile.
    """
    ordered = values.astype(np.float64)
    # Before sorting: in a flat region, skewness and kurtosis describe this mean's rounding error.
    mean = float(ordered.mean())
    ordered.sort()
    count = len(ordered)
    p10, p25, median, p75, p90 = (_percentile(ordered, q) for q in (0.1, 0.25, 0.5, 0.75, 0.9))
    deviation, variance, third, fourth = _central_moments(ordered, mean)
    middle = ordered[ordered.searchsorted(p10) : ordered.searchsorted(p90, "right")]
    robust = _central_moments(middle, float(middle.mean()))[0] if len(middle) else math.nan
    mean_square = variance + (mean + shift) ** 2
    shares = levels.histogram[levels.histogram > 0] / count
    return {
        "10Percentile": p10,
        "90Percentile": p90,
        "Energy": mean_square * count,
        "Entropy": float((shares * np.log2(1 / shares)).sum()),
        "InterquartileRange": p75 - p25,
        "Kurtosis": fourth / variance**2 if variance else 0.0,
        "Maximum": float(ordered[-1]),
        "MeanAbsoluteDeviation": deviation,
        "Mean": mean,
        "Median": median,
        "Minimum": float(ordered[0]),
        "Range": float(ordered[-1] - ordered[0]),
        "RobustMeanAbsoluteDeviation": robust,
        "RootMeanSquared": math.sqrt(mean_square),
        "Skewness": third / variance**1.5 if variance else 0.0,
        "TotalEnergy": mean_square * count * voxel_volume,
        "Uniformity": float((shares * shares).sum()),
        "Variance": variance,
    }


def _percentile(ordered: Array, quantile: float) -> float:
    position = (len(ordered) - 1) * quantile
    below = int(position)
    low, high = float(ordered[below]), float(ordered[min(below + 1, len(ordered) - 1)])
    share = position - below
    return low + (high - low) * share if share < 0.5 else high - (high - low) * (1 - share)


@kernel
def _central_moments(values: Array, mean: float) -> tuple[float, float, float, float]:
    """The mean of |d|, d^2, d^3 and d^4, where d is the distance from the mean."""
    first = second = third = fourth = 0.0
    for n in range(len(values)):
        distance = values[n] - mean
        square = distance * distance
        first += abs(distance)
        second += square
        third += square * distance
        fourth += square * square
    count = len(values)
    return first / count, second / count, third / count, fourth / count
