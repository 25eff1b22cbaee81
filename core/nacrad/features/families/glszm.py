"""Grey level size zones are groups of voxels of one level that touch, if only at a corner."""

import functools
import math
from collections.abc import Set

import numpy as np

from nacrad.arrays import Array
from nacrad.features.texture import directions
from nacrad.features.texture.emphases import emphases
from nacrad.features.texture.matrices import Entries, put
from nacrad.features.texture.windows import Scope, Windows, whole_of
from nacrad.kernels import inlined, kernel, short, signed, unsigned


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
        zones = Entries.allocate(len(scope.centres), scope.levels.size)
        _flood_windows(scope.levels, scope.around(steps), zones)
        return zones, np.arange(1, len(scope.slots) + 1)
    voxels, offsets = scope.lattice.voxels, scope.lattice.offsets(steps)
    levels, sizes = _zone_sizes(scope.box, voxels, offsets, _links_to_follow(steps))
    matrix, occurring = _tabulate(levels, sizes, len(voxels), scope.top + 1)
    return Entries.of(matrix), occurring


@functools.cache
def _links_to_follow(neighbours: directions.Steps) -> Array:
    """List, for each bit set of earlier neighbours with a voxel's level, those worth joining.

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
        # The highest bit is the farthest neighbour, whose label has long been stored.
        farthest = np.frexp(left)[1] - 1
        columns.append(farthest)
        group = left & 1 << farthest.clip(0)
        for _ in steps:
            group = halo[group] & left
        left = left & ~group
    return np.column_stack([*columns, np.full(len(left), -1)]).astype(np.int8)


@kernel
def _zone_sizes(box: Array, voxels: Array, offsets: Array, to_follow: Array) -> tuple[Array, Array]:
    """Return the level and the size of each zone, mixed with unused entries of size 0.

    A voxel first takes the label of one neighbour, or a new one, without a branch. Then only the
    few voxels that touch several zones join them, by union-find.
    """
    links = _links(box, voxels, offsets)
    label_at, joints = np.empty(len(box), np.uint32), np.empty(len(voxels) + 1, np.uint32)
    levels, sizes = np.empty(len(voxels) + 1, np.uint16), np.zeros(len(voxels), np.uint32)
    back = np.zeros(len(offsets) + 1, np.int64)  # Without a neighbour, a voxel steps to itself.
    for direction in range(len(offsets)):
        back[direction + 1] = offsets[direction]
    labels = joint_count = 0
    for at in voxels:
        direction = to_follow[links[at], 0]
        label_at[at], levels[unsigned(labels)] = labels, box[at]
        label_at[at] = label_at[unsigned(at - back[unsigned(direction + 1)])]
        labels += direction < 0
        joints[unsigned(joint_count)] = at
        joint_count += to_follow[links[at], 1] >= 0
    for at in voxels:
        sizes[label_at[at]] += 1

    parent = np.empty(labels, np.uint32)
    for label in range(labels):
        parent[label] = label
    for at in joints[:joint_count]:
        zone = _root(parent, label_at[at])
        for slot in range(1, to_follow.shape[1]):
            direction = to_follow[links[at], slot]
            if direction < 0:
                break
            other = _root(parent, label_at[unsigned(at - offsets[unsigned(direction)])])
            parent[max(zone, other)] = min(zone, other)
            zone = min(zone, other)
    # A parent is always earlier than its child, so one backward pass gathers every count.
    for label in range(labels - 1, -1, -1):
        size, sizes[label] = sizes[label], 0
        sizes[parent[label]] += size
    return levels[:labels], sizes[:labels]


@inlined
def _root(parent: Array, label: int) -> int:
    # Most labels are within two steps of their root, and those steps need no branch.
    root: int = parent[parent[label]]
    while parent[root] != root:
        parent[root] = parent[parent[root]]
        root = parent[root]
    parent[label] = root
    return root


@kernel
def _links(box: Array, voxels: Array, offsets: Array) -> Array:
    """Set, at each place, a bit for each direction whose previous voxel has the same level."""
    first, count = signed(voxels[0]), signed(voxels[-1]) + 1 - signed(voxels[0])
    links = np.zeros(len(box), np.uint16)
    for direction in range(len(offsets)):
        bit, behind = short(1 << direction), first - offsets[direction]
        for n in range(count):
            same = box[unsigned(first + n)] == box[unsigned(behind + n)]
            links[unsigned(first + n)] |= bit if same else short(0)
    return links


@kernel
def _tabulate(levels: Array, sizes: Array, voxels: int, level_count: int) -> tuple[Array, Array]:
    """Return the matrix, with a column only for each size that occurs, and those sizes."""
    column = np.zeros(voxels + 1, np.uint16)
    occurring = np.empty(int(math.sqrt(2 * voxels)) + 2, np.int64)
    # Column 0 takes the entries of size 0, and is dropped.
    column[0], columns = 1, 1
    for size in sizes:
        if not column[size]:
            occurring[columns] = size
            columns += 1
            column[size] = columns
    matrix = np.zeros((level_count, columns), np.uint32)
    for n in range(len(sizes)):
        matrix[levels[n], unsigned(column[sizes[n]] - 1)] += 1
    return matrix[:, 1:].copy(), occurring[1:columns]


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
