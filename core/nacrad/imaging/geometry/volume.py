"""Images and regions lie on a regular grid.

Arrays are indexed (z, y, x). Positions and spacings are (x, y, z) millimetres, as in DICOM.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nacrad.arrays import Array
from nacrad.refusal import Refusal

# Work that takes much memory for each voxel is done on this many at a time.
SLAB_VOXELS = 8_000_000


class Margin(NamedTuple):
    """A lesion's features depend on so many millimetres around it, and then so many voxels."""

    before: int
    after: int
    millimetres: float = 0.0


@dataclass(frozen=True)
class Grid:
    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)
    # This is a row-major 3x3 matrix whose columns are the x, y and z axes.
    direction: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)

    @property
    def orientation(self) -> str:
        """Return where the x, y and z axes point in the patient, as three letters.

        A usual axial series is LPS.
        """
        axes = np.reshape(self.direction, (3, 3)).T
        nearest = np.abs(axes).argmax(axis=1)
        return "".join(
            ("LPS" if axis[k] > 0 else "RAI")[k] for axis, k in zip(axes, nearest, strict=True)
        )

    @property
    def steps(self) -> Array:
        """Each row is the move in the patient for one voxel along z, y and x."""
        return np.asarray((np.reshape(self.direction, (3, 3)) * self.spacing).T[::-1])

    def indices(self, points: Array) -> Array:
        """Return the fractional (z, y, x) indices of points in the patient."""
        return np.asarray((points - self.origin) @ np.linalg.inv(self.steps))

    def positions(self, voxels: Array) -> Array:
        """Return the points in the patient that have these (z, y, x) indices."""
        return np.asarray(self.origin + voxels @ self.steps)


@dataclass(frozen=True)
class Image:
    """An image fetches its planes on demand, so that unused slices are never decoded."""

    grid: Grid
    dtype: np.dtype[Any]
    plane: Callable[[int], Array]

    @classmethod
    def of(cls, voxels: Array, grid: Grid) -> "Image":
        return cls(grid, voxels.dtype, voxels.__getitem__)

    def take(self, indices: Sequence[Array]) -> Array:
        """Return the voxels at every combination of the given z, y and x indices."""
        planes, rows, columns = indices
        voxels = np.empty((len(planes), len(rows), len(columns)), self.dtype)
        row_part, column_part = _as_slice(rows), _as_slice(columns)
        for out, z in zip(voxels, planes.tolist(), strict=True):
            out[...] = self.plane(z)[row_part][:, column_part]
        return voxels

    def voxels(self) -> Array:
        return self.take([np.arange(size) for size in self.grid.shape])

    def around(self, region: "Region", reach: Sequence[int]) -> tuple["Image", "Region"]:
        """Return the part within `reach` voxels of the region's box, and the region in it."""
        low = np.subtract(region.start, reach).clip(min=0)
        high = np.add(region.stop, reach).clip(max=self.grid.shape)
        shift = np.reshape(self.grid.direction, (3, 3)) @ (low[::-1] * self.grid.spacing)
        grid = replace(
            self.grid,
            shape=tuple((high - low).tolist()),
            origin=tuple((shift + self.grid.origin).tolist()),
        )
        first, rows, columns = int(low[0]), slice(low[1], high[1]), slice(low[2], high[2])
        part = Image(grid, self.dtype, lambda z: self.plane(first + z)[rows, columns])
        return part, Region(tuple((region.start - low).tolist()), region.mask)


@dataclass(frozen=True)
class Region:
    """A region is a mask cut to its bounding box, with the index of that box's corner."""

    start: tuple[int, ...]
    mask: NDArray[np.bool_]
    grid: Grid | None = None  # where it is not the image's

    @classmethod
    def of(cls, mask: NDArray[np.bool_], start: Sequence[int] = (0, 0, 0)) -> "Region":
        planes = np.flatnonzero(mask.any(axis=(1, 2)))
        if not len(planes):
            raise empty_segment()
        footprint = np.asarray(mask.any(axis=0))
        filled = planes, np.flatnonzero(footprint.any(1)), np.flatnonzero(footprint.any(0))
        box = tuple(slice(int(axis[0]), int(axis[-1]) + 1) for axis in filled)
        corner = tuple(int(at) + side.start for at, side in zip(start, box, strict=True))
        return cls(corner, mask[box].copy())

    @property
    def stop(self) -> tuple[int, ...]:
        return tuple(at + size for at, size in zip(self.start, self.mask.shape, strict=True))

    @property
    def box(self) -> tuple[slice, ...]:
        return tuple(map(slice, self.start, self.stop))

    def slabs(self, cost: int = 1) -> Iterator["Region"]:
        """Yield the box in runs of planes, in order. An ordinary lesion is one slab.

        Work that takes `cost` times the usual memory gets thinner slabs.
        """
        depth = max(SLAB_VOXELS // cost // math.prod(self.mask.shape[1:]), 1)
        for z in range(0, len(self.mask), depth):
            yield Region((self.start[0] + z, *self.start[1:]), self.mask[z : z + depth], self.grid)

    def indices(self, before: int = 0, after: int = 0) -> list[Array]:
        """Return the z, y and x indices of the box, widened even beyond the grid's border."""
        return [
            np.arange(start - before, stop + after)
            for start, stop in zip(self.start, self.stop, strict=True)
        ]


def _as_slice(indices: Array) -> Array | slice:
    return slice(indices[0], indices[-1] + 1) if (np.diff(indices) == 1).all() else indices


def empty_segment() -> Refusal:
    return Refusal("empty-segment", "The segment holds no voxel.", "Outline the lesion in it.")
