"""A layout puts slices on a straight, regular grid in the patient.

The slices of a tilted gantry are sheared against each other. Each is shifted by whole pixels, so
that no value is blurred, no voxel is gained or lost, and each is in place to half a pixel.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nacrad.arrays import Array
from nacrad.imaging.dicom.slices import Slice
from nacrad.imaging.geometry.volume import Grid, Image, Region
from nacrad.imaging.placement import spacing
from nacrad.imaging.placement.decoding import Decoder
from nacrad.imaging.placement.planes import EvenPlanes
from nacrad.imaging.placement.stack import NEAR_MM, irregular, regular_grid

_STEEPEST_DEGREES = 45


@dataclass(frozen=True)
class Layout:
    planes: EvenPlanes
    grid: Grid
    corners: Array  # the row and column in the grid of each slice's first pixel
    offsets: Array  # from each plane of the grid to where its pixels truly are, in millimetres
    tilt: float | None = None  # in degrees

    @classmethod
    def of(cls, planes: EvenPlanes, normal: Array) -> "Layout":
        slices, count = planes.slices, len(planes.places)
        corners, offsets = np.zeros((len(slices), 2), int), np.zeros((count, 3))
        is_sheared = spacing.is_sheared(slices, normal)
        if not is_sheared and not planes.step_changes:
            return cls(
                planes, regular_grid(slices[0], count, planes.step, normal), corners, offsets
            )
        # The grid is tied to the lesion's first slice, so that no feature depends on the margin.
        grid = regular_grid(planes.nearest(planes.lesion.start), count, planes.step, normal)
        nearest = planes.places.round().astype(int)
        if is_sheared:
            found = grid.indices(np.array([image.plane.position for image in slices]))[:, 1:]
            corners = np.floor(found + 0.501).astype(int)
            offsets = (found - corners)[nearest] @ grid.steps[1:]
        # It is wide enough for all of each of the lesion's slices.
        own = corners[nearest[planes.lesion]]
        origin = grid.positions(np.array([-planes.lesion.start, *own.min(axis=0)]))
        size = np.ptp(own, axis=0) + slices[0].size
        grid = replace(grid, shape=(count, *size.tolist()), origin=tuple(origin.tolist()))
        tilt = _tilt(slices, normal) if is_sheared else None
        return cls(planes, grid, corners - own.min(axis=0), offsets, tilt)

    @property
    def is_regridded(self) -> bool:
        """Tell whether the grid's voxels are other than the slices' pixels, one for one."""
        return self.planes.step_changes or bool(self.corners.any())

    @property
    def notes(self) -> tuple[str, ...]:
        notes = []
        if self.tilt is not None and self.tilt >= 0.1:
            notes.append(
                f"The slices are tilted by {self.tilt:.1f} degrees, and were aligned in the "
                "patient before measuring."
            )
        if self.planes.step_changes:
            notes.append(
                "The step between slices changes outside the lesion, so the slices there were "
                f"interpolated to the lesion's own step of {self.planes.step:.3g} mm."
            )
        normal = self.grid.steps[0] / self.planes.step
        if not notes and not spacing.is_exact(self.planes.slices, normal):
            notes.append(
                "The positions of the slices are coarsely rounded, and were taken as even steps "
                f"of {self.planes.step:.3g} mm."
            )
        return tuple(notes)

    def image(self, decoder: Decoder) -> Image:
        """Return the image, in which the edge of a shifted slice repeats beyond it."""
        stored = decoder.image(self.planes.slices, self.grid)
        if not self.is_regridded:
            return stored

        def shifted(n: int) -> Array:
            rows, columns = map(np.subtract, map(np.arange, self.grid.shape[1:]), self.corners[n])
            return stored.plane(n).take(rows, 0, mode="clip").take(columns, 1, mode="clip")

        def plane(z: int) -> Array:
            below, share = divmod(float(self.planes.places[z]), 1)
            if not share:
                return shifted(int(below))
            mixed = (1 - share) * shifted(int(below)) + share * shifted(int(below) + 1)
            return (mixed if stored.dtype.kind == "f" else mixed.round()).astype(stored.dtype)

        return Image(self.grid, stored.dtype, plane)

    def imaged(self, region: Region) -> Array:
        """Return the region's mask without the voxels that lie beyond the edges of the slices."""
        planes, rows, columns = region.indices()
        first = self.corners[self.planes.places[planes].round().astype(int)]
        stop = first + self.planes.slices[0].size
        in_rows = (rows >= first[:, :1]) & (rows < stop[:, :1])
        in_columns = (columns >= first[:, 1:]) & (columns < stop[:, 1:])
        return np.asarray(region.mask & in_rows[:, :, None] & in_columns[:, None, :])


def _tilt(slices: Sequence[Slice], normal: Array) -> float:
    """Return the angle between the slices' normal and the line on which their corners must lie."""
    found = spacing.coordinates(slices, normal)
    found -= found.mean(axis=0)
    slope = found[:, 2] @ found[:, :2] / (found[:, 2] @ found[:, 2])
    if np.abs(found[:, :2] - found[:, 2:] * slope).max() > NEAR_MM:
        raise irregular("are shifted against each other, and not by a tilted gantry")
    degrees = math.degrees(math.atan(math.hypot(*slope)))
    if degrees > _STEEPEST_DEGREES:
        raise irregular(f"are sheared by {degrees:.0f} degrees, which is more than a gantry tilts")
    return degrees
