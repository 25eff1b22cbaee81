"""Neighbourhood grey tone difference measures how far each voxel is from its neighbours' mean."""

from collections.abc import Set

import numpy as np

from nacrad.arrays import Array
from nacrad.features.parameters.names import FAMILIES
from nacrad.features.texture import directions
from nacrad.features.texture.lattice import STRETCH
from nacrad.features.texture.levels import Levels
from nacrad.features.texture.windows import Scope, Windows, whole_of
from nacrad.kernels import kernel, short, signed, summing_kernel, unsigned

_FLAT_COARSENESS = 1e6


def features(scope: Scope, wanted: Set[str]) -> dict[str, Array]:
    whole = whole_of(scope)
    steps = directions.steps(whole.settings.axes, whole.settings.distances)
    if isinstance(scope, Windows):
        counts, differences = _in_windows(scope.levels, scope.around(steps), whole.top)
    else:
        counts, differences = scope.histogram[None], _in_lesion(scope, steps)[None]
    return dict(zip(FAMILIES["ngtdm"], _statistics(counts, differences), strict=True))


def _in_lesion(levels: Levels, steps: directions.Steps) -> Array:
    lattice = levels.lattice
    voxels, layout = lattice.voxels, (lattice.stretches, lattice.offsets(steps))
    if (key := ("neighbours", steps)) not in lattice.cache:
        lattice.cache[key] = _neighbour_sums(lattice.inside.astype(np.uint16), voxels, *layout)
    sums = _neighbour_sums(levels.box, voxels, *layout)
    return _differences(levels.box, voxels, sums, lattice.cache[key], levels.top)


@kernel
def _neighbour_sums(box: Array, voxels: Array, stretches: Array, offsets: Array) -> Array:
    # Whole stretches of the box are done, inside the region or not, because that vectorises.
    sums, stretch = np.empty(len(voxels), np.uint32), np.empty(STRETCH, np.uint32)
    for k in range(len(stretches) - 1):
        own, own_sums = voxels[stretches[k] : stretches[k + 1]], sums[stretches[k] :]
        first, count = signed(own[0]), signed(own[-1]) + 1 - signed(own[0])
        for n in range(count):
            stretch[n] = 0
        for offset in offsets:
            for n in range(count):
                both = box[unsigned(first - offset + n)] + box[unsigned(first + offset + n)]
                stretch[n] += short(both)
        for n in range(len(own)):
            own_sums[n] = stretch[unsigned(own[n] - first)]
    return sums


@kernel
def _differences(box: Array, voxels: Array, sums: Array, neighbours: Array, top: int) -> Array:
    """Return, for each level, the sum of its voxels' distances from their neighbours' mean.

    Whole numbers are added up for each number of neighbours, and divided at the end.
    """
    most = 0
    for n in range(len(voxels)):
        most = max(most, neighbours[n])
    scaled = np.zeros((top + 1, most + 1), np.int64)
    for n in range(len(voxels)):
        level = box[voxels[n]]
        scaled[level, neighbours[n]] += abs(signed(level * neighbours[n]) - signed(sums[n]))
    differences = np.zeros(top + 1)
    for level in range(top + 1):
        for count in range(1, most + 1):
            differences[level] += scaled[level, count] / count
    return differences


@kernel
def _in_windows(windows: Array, around: Array, top: int) -> tuple[Array, Array]:
    counts = np.zeros((len(windows), top + 1), np.int64)
    differences = np.zeros((len(windows), top + 1))
    for number, window in enumerate(windows):
        for slot in range(around.shape[1]):
            total = neighbours = 0
            for direction in range(len(around)):
                total += window[around[direction, slot]]
                neighbours += window[around[direction, slot]] > 0
            level = window[slot]
            if level:
                counts[number, level] += 1
                differences[number, level] += abs(level - total / neighbours) if neighbours else 0
    return counts, differences


@summing_kernel
def _statistics(counts: Array, differences: Array) -> Array:
    """Return the five features of Amadasun and King (1989), as [feature, region].

    There are N voxels in G levels. Level i has the share p(i) and the difference s(i).

    Busyness = sum(p s) / sum|i p(i) - j p(j)|. Coarseness = 1 / sum(p s).
    Complexity = sum(|i - j| (p(i) s(i) + p(j) s(j)) / (p(i) + p(j))) / N.
    Contrast = sum(p(i) p(j) (i - j)^2) sum(s) / (N G (G - 1)).
    Strength = sum((p(i) + p(j)) (i - j)^2) / sum(s).
    """
    out = np.empty((5, len(counts)))
    grey, p, s = np.empty(counts.shape[1]), np.empty(counts.shape[1]), np.empty(counts.shape[1])
    for region in range(len(counts)):
        size, voxels, total, weighted = 0, 0.0, 0.0, 0.0
        for level in range(counts.shape[1]):
            if counts[region, level]:
                grey[size], p[size] = level, counts[region, level]
                s[size] = differences[region, level]
                voxels, total = voxels + p[size], total + s[size]
                weighted += p[size] * s[size]
                size += 1
        # p holds counts; the divisions that make them shares come last.
        spread = complexity = contrast = strength = 0.0
        for i in range(size):
            for j in range(i):
                gap = grey[i] - grey[j]
                spread += 2 * abs(grey[i] * p[i] - grey[j] * p[j])
                complexity += 2 * gap * (p[i] * s[i] + p[j] * s[j]) / (p[i] + p[j])
                contrast += 2 * p[i] * p[j] * gap * gap
                strength += 2 * (p[i] + p[j]) * gap * gap
        out[0, region] = weighted / spread if spread else 0.0
        out[1, region] = voxels / weighted if weighted else _FLAT_COARSENESS
        out[2, region] = complexity / voxels
        out[3, region] = contrast * total / (voxels**3 * size * (size - 1)) if size > 1 else 0.0
        out[4, region] = strength / (voxels * total) if total else 0.0
    return out
