"""Images and regions on a regular grid.

Arrays are indexed (z, y, x). Positions and spacings are (x, y, z) millimetres, as in DICOM.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nacrad.refusal import Refusal

Array = NDArray[Any]


class Margin(NamedTuple):
    """How many voxels before and after a region its features depend on."""

    before: int
    after: int


@dataclass(frozen=True)
class Grid:
    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)
    # Row-major 3x3 matrix whose columns are the x, y and z axes.
    direction: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)

    @property
    def orientation(self) -> str:
        """Where the x, y and z axes point in the patient: LPS for a usual axial series."""
        axes = np.reshape(self.direction, (3, 3)).T
        nearest = np.abs(axes).argmax(axis=1)
        return "".join(
            ("LPS" if axis[k] > 0 else "RAI")[k] for axis, k in zip(axes, nearest, strict=True)
        )


@dataclass(frozen=True)
class Image:
    """A volume whose planes are fetched on demand, so that unused slices are never decoded."""

    grid: Grid
    dtype: np.dtype[Any]
    plane: Callable[[int], Array]

    @classmethod
    def of(cls, voxels: Array, grid: Grid) -> "Image":
        return cls(grid, voxels.dtype, voxels.__getitem__)

    def take(self, indices: Sequence[Array]) -> Array:
        """The voxels at every combination of the given z, y and x indices."""
        planes, rows, columns = indices
        voxels = np.empty((len(planes), len(rows), len(columns)), self.dtype)
        for out, z in zip(voxels, planes, strict=True):
            out[...] = self.plane(int(z)).take(rows, 0).take(columns, 1)
        return voxels


@dataclass(frozen=True)
class Region:
    """Voxels of a grid: a mask cut to its bounding box, and the index of that box's corner."""

    start: tuple[int, ...]
    mask: NDArray[np.bool_]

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

    def indices(self, before: int = 0, after: int = 0) -> list[Array]:
        """The z, y and x indices of the box, widened without regard to the grid's border."""
        return [
            np.arange(start - before, stop + after)
            for start, stop in zip(self.start, self.stop, strict=True)
        ]


def empty_segment() -> Refusal:
    return Refusal("empty-segment", "The segment holds no voxel.", "Outline the lesion in it.")
