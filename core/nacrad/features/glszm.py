"""Grey level size zones: groups of voxels of one level that touch, if only at a corner."""

import functools
from collections.abc import Set

import numpy as np

from nacrad.features import directions
from nacrad.features.compiling import kernel, short, signed, unsigned
from nacrad.features.emphases import emphases
from nacrad.features.entries import Entries, put
from nacrad.features.windows import Scope, Windows, whole_of
from nacrad.imaging.volume import Array


def features(scope: Scope, wanted: Set[str]) -> dict[str, Array]:
    zones = emphases(*_zones(scope), scope)
    return {
        "GrayLevelNonUniformity": zones.level_non_uniformity,
        "GrayLevelNonUniformityNormalized": zones.level_non_uniformity_normalised,
        "GrayLevelVariance": zones.level_variance,
        "HighGrayLevelZoneEmphasis": zones.high,
        "LargeAreaEmphasis": zones.large,
        "LargeAreaHighGrayLevelEmphasis": zones.large_high,
        "LargeAreaLowGrayLevelEmphasis": zones.large_low,
        "LowGrayLevelZoneEmphasis": zones.low,
        "SizeZoneNonUniformity": zones.size_non_uniformity,
        "SizeZoneNonUniformityNormalized": zones.size_non_uniformity_normalised,
        "SmallAreaEmphasis": zones.small,
        "SmallAreaHighGrayLevelEmphasis": zones.small_high,
        "SmallAreaLowGrayLevelEmphasis": zones.small_low,
        "ZoneEntropy": zones.entropy,
        "ZonePercentage": zones.percentage,
        "ZoneVariance": zones.size_variance,
    }


def _zones(scope: Scope) -> tuple[Entries, Array]:
    steps = directions.steps(whole_of(scope).settings.axes)
    if isinstance(scope, Windows):
        zones = Entries.room(len(scope.centres), scope.levels.size)
        _flood_windows(scope.levels, scope.around(steps), zones)
        return zones, np.arange(1, len(scope.slots) + 1)
    voxels, offsets = scope.lattice.voxels, scope.lattice.offsets(steps)
    sizes = _zone_sizes(scope.box, voxels, offsets, _links_to_follow(steps))
    matrix, occurring = _tabulate(scope.box, voxels, sizes, scope.top + 1)
    return Entries.of(matrix), occurring


@functools.cache
def _links_to_follow(neighbours: directions.Steps) -> Array:
    """For each bit set of earlier neighbours with a voxel's level, the few worth joining.

    Neighbours that touch each other are in one zone already, so one of them stands for all.
    Each row lists direction numbers, then -1.
    """
    steps = np.array(neighbours)
    bits = 1 << np.arange(len(steps))
    touching = (np.abs(steps[:, None] - steps[None]).max(axis=2) <= 1) @ bits
    left = np.arange(1 << len(steps))
    halo = np.bitwise_or.reduce(np.where(left[:, None] & bits, touching, 0), axis=1)
    columns = []
    while left.any():
        group = left & -left
        columns.append(np.where(left, np.bitwise_count(group - 1).astype(np.int8), -1))
        for _ in steps:
            group = halo[group] & left
        left = left & ~group
    return np.column_stack([*columns, np.full(len(left), -1)]).astype(np.int8)


@kernel
def _zone_sizes(box: Array, voxels: Array, offsets: Array, to_follow: Array) -> Array:
    """Union-find. Gives each zone's size at one of its voxels, and 0 at the others."""
    first, count = signed(voxels[0]), signed(voxels[-1]) + 1 - signed(voxels[0])
    links = np.zeros(len(box), np.uint16)
    for direction in range(len(offsets)):
        bit, behind = short(1 << direction), first - offsets[direction]
        for n in range(count):
            same = box[unsigned(first + n)] == box[unsigned(behind + n)]
            links[unsigned(first + n)] |= bit if same else short(0)

    zone_at = np.empty(len(box), np.uint32)
    parent = np.empty(len(voxels), np.uint32)
    sizes = np.zeros(len(voxels), np.uint32)
    for n in range(len(voxels)):
        at = voxels[n]
        zone = np.uint32(n)
        parent[n] = zone
        pattern = links[at]
        for slot in range(to_follow.shape[1]):
            direction = to_follow[pattern, slot]
            if direction < 0:
                break
            other = zone_at[unsigned(at - offsets[unsigned(direction)])]
            while parent[other] != other:
                parent[other] = parent[parent[other]]
                other = parent[other]
            parent[max(zone, other)] = min(zone, other)
            zone = min(zone, other)
        zone_at[at] = zone
        sizes[zone] += 1
    # A parent is always earlier than its child, so one backward pass gathers every count.
    for n in range(len(voxels) - 1, -1, -1):
        if sizes[n] and parent[n] != n:
            sizes[parent[n]] += sizes[n]
            sizes[n] = 0
    return sizes


@kernel
def _tabulate(box: Array, voxels: Array, sizes: Array, level_count: int) -> tuple[Array, Array]:
    """The matrix, with a column only for each size that occurs, and those sizes."""
    column = np.zeros(len(voxels) + 1, np.uint32)
    occurring = np.empty(int((2 * len(voxels)) ** 0.5) + 1, np.int64)
    columns = 0
    for size in sizes:
        if size and not column[size]:
            occurring[columns] = size
            columns += 1
            column[size] = columns
    matrix = np.zeros((level_count, columns), np.uint32)
    for n in range(len(voxels)):
        if sizes[n]:
            matrix[box[voxels[n]], column[sizes[n]] - 1] += 1
    return matrix, occurring[:columns]


@kernel
def _flood_windows(windows: Array, around: Array, zones: Entries) -> None:
    left, found = np.empty(windows.shape[1], np.uint16), np.empty(windows.shape[1] + 1, np.uint32)
    at = 0
    for number, window in enumerate(windows):
        for slot in range(len(left)):
            left[slot] = window[slot]
        for seed in range(len(left)):
            level = left[seed]
            if level == 0:
                continue
            found[0], left[seed] = seed, 0
            size = 1
            for visited in range(len(left)):
                if visited == size:
                    break
                for direction in range(len(around)):
                    other = around[direction, found[visited]]
                    joins = left[other] == level
                    found[size], left[other] = other, left[other] * (not joins)
                    size += joins
            put(zones, at, level, size - 1, 1.0)
            at += 1
        zones.starts[number + 1] = at
