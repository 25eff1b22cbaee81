"""Grey level co-occurrence has a symmetric matrix per direction, and averages their features."""

import math
from collections.abc import Set

import numpy as np

from nacrad.arrays import Array
from nacrad.features.families.glcm import formulas
from nacrad.features.families.glcm.mcc import EPSILON, maximal_correlations
from nacrad.features.texture import directions
from nacrad.features.texture.matrices import Entries, mean_by_region, put
from nacrad.features.texture.pairs_and_runs import pairs_and_runs
from nacrad.features.texture.windows import Scope, Windows, region_count, whole_of
from nacrad.kernels import kernel


def features(scope: Scope, wanted: Set[str]) -> dict[str, Array]:
    whole, pairs = whole_of(scope), _pairs(scope)
    names: list[str] = []
    rows = []
    # Imc2 reveals the directions with independent levels, where MCC is recomputed too.
    needed = wanted | {"Imc2"} if "MCC" in wanted else wanted
    needed = needed | {"SumSquares"} if "StandardDeviation" in wanted else needed
    for group, compute in formulas.groups(needed).items():
        names += group
        rows.append(compute(pairs, whole.top))
    if "StandardDeviation" in wanted:
        rows.append(np.sqrt(np.concatenate(rows)[[names.index("SumSquares")]]))
        names.append("StandardDeviation")
    if "MCC" in wanted:
        names.append("MCC")
        rows.append(maximal_correlations(pairs, whole.top))
    values = np.concatenate(rows)
    grey = np.flatnonzero(whole.histogram)
    if "Imc2" in names and len(grey) > 1 and not isinstance(scope, Windows):
        for matrix in np.flatnonzero(values[names.index("Imc2")] == 0).tolist():
            for name, value in _when_independent(pairs, matrix, grey).items():
                if name in names:
                    values[names.index(name), matrix] = value
    found = dict(zip(names, mean_by_region(values, region_count(scope)), strict=True))
    return found | ({"MCC": np.ones(region_count(scope))} if len(grey) == 1 else {})


def _pairs(scope: Scope) -> Entries:
    """Count the pairs by (higher level, lower level). A weighting norm merges the directions."""
    whole = whole_of(scope)
    steps = directions.steps(whole.settings.axes, whole.settings.distances)
    if isinstance(scope, Windows):
        ahead = scope.ahead(steps)
        direction, slot = np.nonzero(ahead < len(scope.slots))
        pairs = Entries.allocate(len(scope.centres) * len(steps), len(scope.centres) * len(slot))
        stops = np.searchsorted(direction, np.arange(len(steps)), "right")
        _pair_up(scope.levels, slot.astype(np.uint32), ahead[direction, slot], stops, pairs)
    else:
        pairs = pairs_and_runs(scope, steps)[0]
    if not (norm := whole.settings.weighting_norm):
        return pairs
    lengths = directions.lengths(steps, whole.spacing, norm)
    return pairs.merged(np.ones(len(steps)) if lengths is None else np.exp(-(lengths**2)))


@kernel
def _pair_up(windows: Array, firsts: Array, seconds: Array, stops: Array, pairs: Entries) -> None:
    at = matrix = 0
    for window in range(len(windows)):
        start = 0
        for stop in stops:
            for n in range(np.uint64(start), np.uint64(stop)):
                a, b = windows[window, firsts[n]], windows[window, seconds[n]]
                put(pairs, at, max(a, b), min(a, b), 1.0)
                at += min(a, b) > 0
            start, matrix = stop, matrix + 1
            pairs.starts[matrix] = at


def _when_independent(pairs: Entries, matrix: int, grey: Array) -> dict[str, float]:
    """Return Imc2 and MCC of a direction with exactly independent levels, as in a tiny lesion.

    Both are then the root of a rounding error. pyradiomics leaves the direction out of its mean
    where that error is negative, so the published formulas are followed step by step here.
    """
    own = slice(*pairs.starts[matrix : matrix + 2])
    p = np.zeros((len(grey), len(grey)))
    cells = grey.searchsorted(pairs.rows[own]), grey.searchsorted(pairs.columns[own])
    np.add.at(p, cells, pairs.weights[own])
    p = (p + p.T) / (p + p.T).sum()
    product = np.outer(p.sum(axis=1), p.sum(axis=0))
    joint, apart = (-(q * np.log2(q + EPSILON)).cumsum()[-1] for q in (p, product))
    used = np.flatnonzero(p.any(axis=0))
    chain = sum(np.outer(p[:, k], p[:, k]) / (product[:, [k]] + EPSILON) for k in used)
    squares = {
        "Imc2": 1 - math.e ** (-2 * (apart - joint)),
        "MCC": np.sort(np.linalg.eigvals(chain))[-2].real,
    }
    return {name: math.sqrt(x) if x >= 0 else math.nan for name, x in squares.items()}
