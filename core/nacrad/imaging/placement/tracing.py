"""This module recognises contours that were traced through the border pixels of a mask.

OpenCV's findContours makes such contours, and rt-utils and TotalSegmentator export them. Each point
is the centre of a pixel, and each edge runs along a row, a column or a diagonal. Polygons are given
here as fractional rows and columns.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from nacrad.arrays import Array
from nacrad.imaging.geometry.volume import Grid

# This allows for coordinates that are written to one decimal.
_ROUNDING_MM = 0.075


def traced_planes(polygons: Mapping[int, Sequence[Array]], grid: Grid) -> set[int]:
    """Return the planes whose polygons are traced. A few can be so by chance, and do not count."""
    found = {z for z, each in polygons.items() if all(is_traced(points, grid) for points in each)}
    return found if 2 * len(found) > len(polygons) else set()


def is_traced(points: Array, grid: Grid) -> bool:
    if np.abs(points - points.round()).max() > min(_ROUNDING_MM / min(grid.spacing[:2]), 0.2):
        return False
    rows, columns = np.abs(_edges(points)).T
    return bool(((rows == 0) | (columns == 0) | (rows == columns)).all())


def is_clockwise(points: Array) -> bool:
    return bool(points[:, 0].round() @ (_edges(points) + np.roll(_edges(points), 1, 0))[:, 1] < 0)


def pixels_along(points: Array) -> Array:
    """Return the row and column of each pixel that a traced polygon runs through."""
    edges, start = _edges(points), points[:1].round().astype(int)
    moves = np.repeat(np.sign(edges), np.abs(edges).max(axis=1), axis=0)
    return np.asarray(np.vstack([start, moves]).cumsum(axis=0))


def _edges(points: Array) -> Array:
    pixels = points.round().astype(int)
    return np.asarray(np.roll(pixels, -1, axis=0) - pixels)
