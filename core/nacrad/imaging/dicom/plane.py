"""A plane says where the pixels of a slice or a SEG frame lie in the patient."""

import functools
from dataclasses import dataclass

import numpy as np

from nacrad.arrays import Array
from nacrad.imaging.dicom.files import unreadable


@dataclass(frozen=True)
class Plane:
    position: tuple[float, ...]
    orientation: tuple[float, ...]
    pixel_spacing: tuple[float, ...]  # between rows, then between columns

    def __post_init__(self) -> None:
        if not 1e-3 <= min(self.pixel_spacing) <= max(self.pixel_spacing) <= 100:
            raise unreadable("PixelSpacing is not between 0.001 and 100 mm.")
        _axes(self.orientation)

    @property
    def axes(self) -> Array:
        """Return the unit vectors along a row, down a column and through the plane, as rows."""
        return _axes(self.orientation)

    @property
    def steps(self) -> Array:
        """Return the moves to the next row and to the next column, in millimetres."""
        return np.asarray(self.axes[1::-1] * np.array(self.pixel_spacing)[:, None])


@functools.lru_cache(maxsize=64)
def _axes(orientation: tuple[float, ...]) -> Array:
    pair = np.reshape(orientation, (2, 3))
    if np.abs(pair @ pair.T - np.eye(2)).max() > 0.01:
        raise unreadable("ImageOrientationPatient is not two perpendicular unit vectors.")
    axes = np.vstack([pair, np.cross(*pair)])
    return np.asarray(axes / np.linalg.norm(axes, axis=1, keepdims=True))
