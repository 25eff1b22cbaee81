"""This module builds the marching cubes surface in a cell of eight voxels.

The surface's vertices lie at the midpoints of the cell's edges.

Corner c of a cell lies at (x, y, z) = (bit 0, bit 1, bit 2 of c). A cell's pattern has bit c set
where that corner is in the region.
"""

import functools
import itertools
from collections.abc import Iterator

import numpy as np

from nacrad.arrays import Array

Edge = tuple[int, int]
Triangle = tuple[Edge, Edge, Edge]

# A face with two diagonal corners in the region can be cut two ways. pyradiomics' surface keeps
# apart the corners that differ from this one.
_ANCHOR = 6

# A bent polygon's area depends on how it is split into triangles. These are the splits, numbered
# as `_surfaces` yields them, that give pyradiomics' area and volume; other patterns take the first.
# They were found by measuring single cells, which tests/core/features/test_shape.py does again.
_PATTERNS_BY_SPLIT = {
    1: (11, 14, 30, 49, 57),
    2: (29, 31, 39, 58, 59, 139, 140, 141, 156, 162, 163, 166, 174, 177, 184),
    3: (35, 47, 55, 138, 154, 176, 180, 186),
    7: (159, 183, 190),
    13: (173,),
    20: (155, 181),
    23: (157, 167),
    28: (188,),
    41: (61, 62),
}
_SPLIT = {pattern: split for split, found in _PATTERNS_BY_SPLIT.items() for pattern in found}


@functools.cache
def triangles() -> tuple[Array, Array]:
    """Return the pattern and the (z, y, x) vertices of every outward-facing triangle."""
    patterns, found = [], []
    for pattern in range(1, 255):
        if not pattern >> _ANCHOR & 1:
            for triangle in next(
                itertools.islice(_surfaces(pattern), _SPLIT.get(pattern, 0), None)
            ):
                patterns += [pattern, 255 - pattern]
                found += [triangle, triangle[::-1]]
    corners = np.array(found)[..., None] >> np.array([2, 1, 0]) & 1
    return np.array(patterns), corners.mean(axis=2)


def _surfaces(pattern: int) -> Iterator[list[Triangle]]:
    """Yield each way to split the pattern's polygons into triangles."""
    for parts in itertools.product(*map(_splits, _polygons(pattern))):
        yield [triangle for part in parts for triangle in part]


def _faces() -> Iterator[tuple[int, ...]]:
    """Yield the corners of each face, anticlockwise as seen from outside."""
    for normal, u, v in ((1, 2, 4), (2, 4, 1), (4, 1, 2)):
        yield 0, v, u | v, u
        yield normal, normal | u, normal | u | v, normal | v


def _polygons(pattern: int) -> Iterator[list[Edge]]:
    """On each face, a line cuts off each run of region corners. The lines join into loops."""
    following = {}
    for face in _faces():
        crossed = [
            (pattern >> b & 1, (min(a, b), max(a, b)))
            for a, b in itertools.pairwise((*face, face[0]))
            if (pattern >> a ^ pattern >> b) & 1
        ]
        for (enters, edge), (_, leaving) in itertools.pairwise(crossed + crossed[:1]):
            if enters:
                following[edge] = leaving
    while following:
        edge, loop = min(following), []
        while edge in following:
            loop.append(edge)
            edge = following.pop(edge)
        yield loop


def _splits(polygon: list[Edge]) -> list[list[Triangle]]:
    if len(polygon) < 3:
        return [[]]
    return [
        [*left, (polygon[0], polygon[apex], polygon[-1]), *right]
        for apex in range(1, len(polygon) - 1)
        for left in _splits(polygon[: apex + 1])
        for right in _splits(polygon[apex:])
    ]
