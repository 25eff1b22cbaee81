"""Grey level size zones: 26-connected groups of voxels of one level."""

import functools

import numpy as np

from nacrad.features.compiling import kernel, unsigned
from nacrad.features.emphases import emphases
from nacrad.features.lattice import DIRECTIONS
from nacrad.features.levels import Levels
from nacrad.imaging.volume import Array


def features(levels: Levels) -> dict[str, float]:
    lattice = levels.lattice
    sizes = _zone_sizes(levels.box, lattice.voxels, lattice.offsets, _links_to_follow())
    zones = emphases(*_tabulate(levels.box, lattice.voxels, sizes, len(levels.histogram)))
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
        "ZonePercentage": zones.groups / len(lattice.voxels),
        "ZoneVariance": zones.size_variance,
    }


@functools.cache
def _links_to_follow() -> Array:
    """For each bit set of earlier neighbours with a voxel's level, the few worth joining.

    Neighbours that touch each other are in one zone already, so one of them stands for all.
    Each row lists direction numbers, then -1.
    """
    steps = np.array(DIRECTIONS)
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
    first, count = np.int64(voxels[0]), np.int64(voxels[-1]) + 1 - np.int64(voxels[0])
    links = np.zeros(len(box), np.uint16)
    for direction in range(len(offsets)):
        bit, behind = np.uint16(1 << direction), first - offsets[direction]
        for n in range(count):
            same = box[unsigned(first + n)] == box[unsigned(behind + n)]
            links[unsigned(first + n)] |= bit if same else np.uint16(0)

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
    matrix = np.zeros((1, level_count, columns), np.uint32)
    for n in range(len(voxels)):
        if sizes[n]:
            matrix[0, box[voxels[n]], column[sizes[n]] - 1] += 1
    return matrix, occurring[:columns]
