"""SMOTE and an RBF support vector machine are compiled here, for searches that fit thousands.

The solver is sequential minimal optimisation with second-order choice of the working pair (Fan,
Chen and Lin, 2005), stopped by SVC's criterion. In a search, SVC then fits the winner. Points are
stored a column each, so that every inner loop runs over contiguous memory.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from nacrad.arrays import Array
from nacrad.kernels import inlined, kernel

TOLERANCE = 1e-3
MAX_POINTS = 1 << 16

_LANES = 16  # padding to a multiple spares each loop its scalar tail
_INDEX_MASK = MAX_POINTS - 1
_SHIFT = float(1 << 20)  # makes every gradient positive
_EXCLUDED = -1e30

_fast: Callable[[Any], Any] = partial(kernel, fastmath={"nnan", "ninf", "nsz", "contract"})


@inlined
def _keyed(value: float, index: int) -> int:
    """Pack a positive float and its index into an integer that sorts as the float does.

    Positive floats are ordered as their bits are. An integer maximum vectorises; an argmax does
    not.
    """
    return (np.float64(value).view(np.int64) & ~_INDEX_MASK) | index  # type: ignore[return-value]


@inlined
def _exp_of_minus(x: float) -> float:
    """Return exp(-x) for x >= 0, to within 1e-9, in arithmetic that vectorises."""
    t = min(x, 32.0) * (-1 / 64)
    y = 1 / 120 + t * (1 / 720 + t * (1 / 5040 + t * (1 / 40320)))
    y = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * y))))
    for _ in range(6):
        y *= y
    return y


@_fast
def _kernel_rows(rows: Array, count: int, points: Array, gamma: float) -> Array:
    """Return the kernel between the first `count` of `rows` and all points.

    The values are in single precision, as SVC keeps them.
    """
    width = points.shape[1]
    values, distances = np.empty((count, width), np.float32), np.empty(width)
    for row in range(count):
        for t in range(width):
            distances[t] = 0.0
        for feature in range(len(points)):
            own = rows[feature, row]
            for t in range(width):
                distances[t] += (points[feature, t] - own) ** 2
        for t in range(width):
            values[row, t] = _exp_of_minus(gamma * distances[t])
    return values


@_fast
def solve(gram: Array, signs: Array, penalties: Array) -> tuple[Array, float]:
    """Return the signed dual weights and the bias. A sign of 0 marks padding."""
    width = len(signs)
    weights, gradient = np.zeros(width), signs.copy()
    # Added to a gradient, these shift it or exclude it from the choice of a pair.
    may_rise, may_fall = (
        np.where(signs > 0, _SHIFT, _EXCLUDED),
        np.where(signs < 0, _SHIFT, _EXCLUDED),
    )
    i = j = 0
    step = highest = lowest = 0.0
    for _ in range(10_000 * width):
        top = bottom = 0
        for t in range(width):
            value = gradient[t] - step * (np.float64(gram[i, t]) - np.float64(gram[j, t]))
            gradient[t] = value
            top = max(top, _keyed(may_rise[t] + value, t))
            bottom = max(bottom, _keyed(may_fall[t] - value, t))
        i = top & _INDEX_MASK
        highest, lowest = gradient[i], gradient[bottom & _INDEX_MASK]
        if highest - lowest < TOLERANCE:
            break
        best = 0
        for t in range(width):
            gap = highest - gradient[t]
            gain = gap * abs(gap) / max(1.0 - gram[i, t], 1e-12)
            best = max(best, _keyed(min(gain, may_fall[t] * 1e30), t))
        j = best & _INDEX_MASK
        ceiling, floor = max(signs[i], 0.0) * penalties[i], min(signs[j], 0.0) * penalties[j]
        ideal = (highest - gradient[j]) / max(2.0 - 2.0 * gram[i, j], 1e-12)
        rise, fall = ceiling - weights[i], weights[j] - floor
        step = min(ideal, rise, fall)
        weights[i] = ceiling if step == rise else weights[i] + step
        weights[j] = floor if step == fall else weights[j] - step
        may_rise[i], may_fall[i] = _EXCLUDED if step == rise else _SHIFT, _SHIFT
        may_fall[j], may_rise[j] = _EXCLUDED if step == fall else _SHIFT, _SHIFT
    total, free = 0.0, 0
    for t in range(width):
        if may_rise[t] > 0 and may_fall[t] > 0:
            total, free = total + gradient[t], free + 1
    return weights, total / free if free else (highest + lowest) / 2


@_fast
def _nearest(points: Array, among: Array, count: int) -> Array:
    """Return the `count` nearest others of each point in `among`, or the point itself if alone."""
    found = np.empty((len(among), max(count, 1)), np.int64)
    members, distances = np.ascontiguousarray(points[:, among]), np.empty(len(among))
    for own in range(len(among)):
        distances[:] = 0.0
        for feature in range(len(members)):
            for other in range(len(among)):
                distances[other] += (members[feature, other] - members[feature, own]) ** 2
        for rank in range(found.shape[1]):
            distances[own] = 1e300
            closest = 0
            for other in range(len(among)):
                closest = other if distances[other] < distances[closest] else closest
            found[own, rank], distances[closest] = among[closest], 1e300
    return found


@_fast
def held_out_scores(
    train: Array,
    labels: Array,
    test: Array,
    chosen: Array,
    neighbours: int,
    picks: Array,
    steps: Array,
    penalty: float,
    gamma: float,
) -> Array:
    """Return the decision values for `test`, using only the `chosen` features.

    `train` and `test` have a row for each feature and a column for each patient. A synthetic point
    is given by a pick, which numbers a pair of a minority patient and a neighbour, and by a step
    from the one towards the other.
    """
    real, count = len(labels), len(labels) + len(picks)
    width = -(-count // _LANES) * _LANES
    points, signs = np.zeros((len(chosen), width)), np.zeros(width)
    for feature in range(len(chosen)):
        for t in range(real):
            points[feature, t] = train[chosen[feature], t]
    smaller = int(2 * labels.sum() < real)
    for t in range(count):
        signs[t] = 2.0 * (labels[t] if t < real else smaller) - 1.0
    if len(picks):
        minority = np.flatnonzero(labels == smaller)
        nearest = _nearest(points, minority, neighbours)
        for new in range(len(picks)):
            own, rank = divmod(picks[new], nearest.shape[1])
            for feature in range(len(chosen)):
                start, end = points[feature, minority[own]], points[feature, nearest[own, rank]]
                points[feature, real + new] = start + steps[new] * (end - start)
    gram = _kernel_rows(points, count, points, gamma)
    weights, bias = solve(gram, signs, np.full(width, penalty))
    across = _kernel_rows(test[chosen], test.shape[1], points, gamma)
    scores = np.empty(len(across))
    for row in range(len(across)):
        total = bias
        for t in range(count):
            total += weights[t] * across[row, t]
        scores[row] = total
    return scores
