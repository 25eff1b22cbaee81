"""Grey level dependence counts, for each voxel, the neighbours within alpha of its level."""

from collections.abc import Set

import numpy as np

from nacrad.arrays import Array
from nacrad.features.texture import directions
from nacrad.features.texture.emphases import emphases
from nacrad.features.texture.lattice import STRETCH
from nacrad.features.texture.matrices import Entries, put
from nacrad.features.texture.windows import Scope, Windows, whole_of
from nacrad.kernels import inlined, kernel, short, signed, unsigned


def features(scope: Scope, wanted: Set[str]) -> dict[str, Array]:
    dependences = emphases(*_dependences(scope), scope)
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


def _dependences(scope: Scope) -> tuple[Entries, Array]:
    settings = whole_of(scope).settings
    steps = directions.steps(settings.axes, settings.distances)
    sizes, alpha = np.arange(1, 2 * len(steps) + 2), settings.gldm_alpha
    if isinstance(scope, Windows):
        found = Entries.allocate(len(scope.centres), scope.levels.size)
        _count_in_windows(scope.levels, scope.around(steps), alpha, found)
        return found, sizes
    matrix, lattice = np.zeros((scope.top + 1, len(sizes)), np.uint32), scope.lattice
    _count(
        scope.box, lattice.voxels, lattice.stretches, lattice.offsets(steps), short(alpha), matrix
    )
    return Entries.of(matrix), sizes


@inlined
def _depends(level: int, other: int, alpha: int) -> int:
    gap = short(max(level, other) - min(level, other))
    return short((gap <= alpha) & (other > 0))


@kernel
def _count(
    box: Array, voxels: Array, stretches: Array, offsets: Array, alpha: int, matrix: Array
) -> None:
    # Whole stretches of the box are done, inside the region or not, because that vectorises.
    alike = np.empty(STRETCH, np.uint16)
    for k in range(len(stretches) - 1):
        own = voxels[stretches[k] : stretches[k + 1]]
        first, count = signed(own[0]), signed(own[-1]) + 1 - signed(own[0])
        for n in range(count):
            alike[n] = 0
        for offset in offsets:
            for n in range(count):
                level = box[unsigned(first + n)]
                behind, ahead = box[unsigned(first - offset + n)], box[unsigned(first + offset + n)]
                alike[n] += _depends(level, behind, alpha) + _depends(level, ahead, alpha)
        for at in own:
            matrix[box[at], alike[unsigned(at - first)]] += 1


@kernel
def _count_in_windows(windows: Array, around: Array, alpha: int, found: Entries) -> None:
    at = 0
    for number, window in enumerate(windows):
        for slot in range(around.shape[1]):
            alike = 0
            for direction in range(len(around)):
                alike += int(_depends(window[slot], window[around[direction, slot]], alpha))
            put(found, at, window[slot], alike, 1.0)
            at += window[slot] > 0
        found.starts[number + 1] = at
