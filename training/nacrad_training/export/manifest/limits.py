"""This module derives from the training patients' values how far beyond them a value may lie."""

import math

import numpy as np

from nacrad.arrays import Array
from nacrad.bundle.applicability import is_magnitude
from nacrad.bundle.manifest import Aspect, Span, TrainingDistribution

# A limit lies this many deviations beyond the most extreme patients.
_DEVIATIONS = 3
# In a long tail, it lies beyond them by this many times their distance from the median.
_LONG_TAIL = 6
# The deviations count for at most this much. Any more is another tissue, however varied the cohort.
_MOST_HOUNSFIELD = 60
_DECILE = 1.2816  # of a normal distribution, in deviations
# So many patients say as much about one tail as the other tail does.
_FEW = 20
# A quantity that is limited by a factor may be constant in training, yet needs a deviation.
_LEAST_LOG_DEVIATION = 0.1


def input_limits(name: str, values: Array) -> Span | None:
    distribution = distribution_of("texture", name, values)
    return distribution.limits if distribution else None


def distribution_of(
    aspect: Aspect,
    name: str,
    values: Array,
    factor: float | None = None,
    in_hounsfield: bool = False,
) -> TrainingDistribution | None:
    """Return the distribution of the values, with its limits.

    With a `factor`, the limits lie so many times below and above the extremes. Without one, a
    constant has no distribution, since nothing tells how much it may vary.
    """
    values = np.sort(values[np.isfinite(values)])
    if (count := len(values)) < 2:
        return None
    # A scanner's gain multiplies such a signal.
    is_signal = aspect == "intensity" and not in_hounsfield
    logarithmic = bool(values[0] > 0 and (factor or is_signal or is_magnitude(name)))
    scaled = np.log(values) if logarithmic else values
    lowest, median, highest = np.quantile(scaled, [0.1, 0.5, 0.9])
    deviation = float((highest - lowest) / (2 * _DECILE) or scaled.std())
    # A stray case in training, such as a contour in air, must not open the door to others.
    strays = (count + 150) // 200
    extremes = scaled[[strays, -1 - strays]]
    # Few patients show little of the tails.
    doubt = _FEW / count
    if factor and logarithmic:
        # On a logarithmic scale, sizes have their long tail below.
        unseen = doubt * deviation if aspect == "lesion_size" else 0
        margins = math.log(factor) + np.array([unseen, 0])
        deviation = max(deviation, _LEAST_LOG_DEVIATION)
    elif deviation > 1e-9 * abs(median):
        tails = np.array([median - lowest, highest - median]) / _DECILE
        margins = _DEVIATIONS * (tails + doubt * deviation)
        margins = margins.clip(max=_MOST_HOUNSFIELD if in_hounsfield else None)
        # A long tail goes on further. Densities have short ones, and logarithms shorten others.
        reach = 1 if logarithmic or in_hounsfield else _LONG_TAIL / 2 if is_signal else _LONG_TAIL
        margins = np.maximum(margins, reach * np.abs(extremes - median) * (1 + doubt))
    else:
        return None
    points = np.array([extremes[0] - margins[0], median, extremes[1] + margins[1]])
    low, median, high = map(_rounded, np.exp(points.clip(max=700)) if logarithmic else points)
    return TrainingDistribution(
        aspect=aspect,
        median=median,
        logarithmic=logarithmic,
        deviation=_rounded(deviation),
        training_range=(_rounded(values[strays]), _rounded(values[-1 - strays])),
        limits=(low, high),
    )


def _rounded(value: float) -> float:
    return float(f"{value:.10g}")
