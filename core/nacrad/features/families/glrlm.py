"""Grey level runs are unbroken lines of one level. Their features are averaged over directions."""

from collections.abc import Set

import numpy as np

from nacrad.arrays import Array
from nacrad.features.texture import directions
from nacrad.features.texture.emphases import emphases
from nacrad.features.texture.matrices import Entries, put
from nacrad.features.texture.pairs_and_runs import pairs_and_runs
from nacrad.features.texture.windows import Scope, Windows, whole_of
from nacrad.kernels import kernel


def features(scope: Scope, wanted: Set[str]) -> dict[str, Array]:
    runs = emphases(*_runs(scope), scope)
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
        "RunPercentage": runs.percentage,
        "RunVariance": runs.size_variance,
        "ShortRunEmphasis": runs.small,
        "ShortRunHighGrayLevelEmphasis": runs.small_high,
        "ShortRunLowGrayLevelEmphasis": runs.small_low,
    }


def _runs(scope: Scope) -> tuple[Entries, Array]:
    """Count the runs. A direction counts only if two voxels lie on one line along it."""
    whole = whole_of(scope)
    steps = directions.steps(whole.settings.axes)
    if isinstance(scope, Windows):
        longest = 2 * int(np.max(scope.slots)) + 1
        runs = Entries.allocate(len(scope.centres) * len(steps), scope.levels.size * len(steps))
        _follow_lines(scope.levels, scope.around(steps), runs)
    else:
        longest = max(scope.lattice.mask.shape)
        runs, aligned = pairs_and_runs(scope, steps)[1], scope.lattice.aligned(steps)
        if not aligned.all():
            counted = aligned.repeat(np.diff(runs.starts))
            runs = runs._replace(weights=runs.weights[: len(counted)] * counted)
    if norm := whole.settings.weighting_norm:
        lengths = directions.lengths(steps, whole.spacing, norm)
        runs = runs.merged(np.ones(len(steps)) if lengths is None else lengths)
    return runs, np.arange(1, longest + 1)


@kernel
def _follow_lines(windows: Array, around: Array, runs: Entries) -> None:
    count, outside = len(around) // 2, around.shape[1]
    at = matrix = 0
    for window in windows:
        for direction in range(count):
            aligned = False
            for first in range(outside):
                if around[count + direction, first] == outside:
                    slot, behind, on_line = np.uint32(first), 0, 0
                    while slot != outside:
                        level, slot = window[slot], around[direction, slot]
                        goes_on = window[slot] == level
                        put(runs, at, level, behind, 1.0)
                        at += (level > 0) & (not goes_on)
                        behind, on_line = (behind + 1) * goes_on, on_line + (level > 0)
                    aligned |= on_line > 1
            at = at if aligned else runs.starts[matrix]
            matrix += 1
            runs.starts[matrix] = at
