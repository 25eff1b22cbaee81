"""This module finds the longest distances between a mesh's vertices."""

import math

import numpy as np

from nacrad.arrays import Array
from nacrad.kernels import kernel


def diameters(vertices: Array, step: Array) -> list[float]:
    """Return the diameters within planes of constant z, y and x, and then in any direction.

    Vertices are whole multiples of `step`, and ascend along every line that is parallel to an axis.
    """
    outermost = _outermost(vertices, vertices.max(axis=0) + 1)
    found = []
    for fixed, needed in enumerate((0b110, 0b101, 0b011, 0b111)):
        candidates = vertices.compress(outermost & needed == needed, axis=0)
        planes = (candidates[:, fixed] if fixed < 3 else np.zeros(len(candidates))).astype(
            np.uint16
        )
        order = planes.argsort(kind="stable")
        points = (candidates.take(order, axis=0) * step).T.copy()
        found.append(_farthest(points, np.bincount(planes).cumsum()))
    return found


@kernel
def _outermost(vertices: Array, extents: Array) -> Array:
    """Set bit a for the first and the last vertex of each line along axis a.

    A vertex between two others cannot be the end of a diameter.
    """
    flags = np.zeros(len(vertices), np.uint8)
    for axis in range(3):
        u, v = (axis + 1) % 3, (axis + 2) % 3
        last = np.zeros((extents[u], extents[v]), np.int32)
        for n in range(len(vertices)):
            flags[n] |= (last[vertices[n, u], vertices[n, v]] == 0) << axis
            last[vertices[n, u], vertices[n, v]] = n + 1
        for n in range(len(vertices)):
            flags[n] |= (last[vertices[n, u], vertices[n, v]] == n + 1) << axis
    return flags


@kernel
def _farthest(points: Array, stops: Array) -> float:
    """Return the longest distance within any of the groups that end at `stops`."""
    best, squares = 0.0, np.empty(points.shape[1])
    # The first pass makes two hops in each group. Their long distance spares most of the search.
    for searching in (False, True):
        start = 0
        for stop in stops:
            z, y, x = points[0, start:stop], points[1, start:stop], points[2, start:stop]
            start = stop
            if len(z) < 2:
                continue
            a = _most_distant(z, y, x, len(z), z[0], y[0], x[0], squares)
            b = _most_distant(z, y, x, len(z), z[a], y[a], x[a], squares)
            best = max(best, squares[b])
            if searching:
                middle = (z[a] + z[b]) / 2, (y[a] + y[b]) / 2, (x[a] + x[b]) / 2
                radius = math.sqrt(squares[_most_distant(z, y, x, len(z), *middle, squares)])
                # An end of a longer distance must lie this far from the middle.
                least, kept = max(math.sqrt(best) - radius, 0.0) ** 2, 0
                for n in range(len(z)):
                    z[kept], y[kept], x[kept] = z[n], y[n], x[n]
                    kept += squares[n] >= least
                for n in range(1, kept):
                    if _any_beyond(z, y, x, n, best):
                        best = squares[_most_distant(z, y, x, n, z[n], y[n], x[n], squares)]
    return math.sqrt(best)


@kernel
def _most_distant(
    z: Array, y: Array, x: Array, count: int, at_z: float, at_y: float, at_x: float, squares: Array
) -> int:
    """Return which of the first `count` points is farthest from the given position.

    Their squared distances are left in `squares`.
    """
    found = 0
    for n in range(count):
        squares[n] = (z[n] - at_z) ** 2 + (y[n] - at_y) ** 2 + (x[n] - at_x) ** 2
    for n in range(count):
        if squares[n] > squares[found]:
            found = n
    return found


@kernel
def _any_beyond(z: Array, y: Array, x: Array, point: int, square: float) -> bool:
    """Return whether the squared distance from `point` to any earlier point exceeds `square`.

    The points are counted, because a count vectorises and a maximum does not.
    """
    beyond = 0
    for n in range(point):
        beyond += (z[n] - z[point]) ** 2 + (y[n] - y[point]) ** 2 + (x[n] - x[point]) ** 2 > square
    return beyond > 0
