"""A volume is turned to one orientation, however the scanner stored it.

Wavelets and resampling are not symmetric, so the same anatomy stored flipped would give other
features. An orientation is three letters for where x, y and z point, as in `Grid.orientation`.
"""

from collections.abc import Iterable

import numpy as np

from nacrad.arrays import Array
from nacrad.imaging.geometry.volume import Grid, Image, Region

_PLANES = ("sagittal", "coronal", "axial")
_USUAL = {"sagittal": "PIR", "coronal": "LIP", "axial": "LPS"}


def direction(letter: str) -> Array:
    return np.asarray(np.eye(3)["LPSRAI".index(letter) % 3] * (1 if letter in "LPS" else -1))


def plane_of(orientation: str) -> str:
    return _PLANES["LPSRAI".index(orientation[2]) % 3]


def choose(normal: Array, trained: Iterable[str]) -> str:
    """Return the orientation in which to measure slices with this normal.

    It is the model's own if the model has exactly one in that plane, and otherwise the usual one.
    """
    plane = _PLANES[int(np.abs(normal).round(6).argmax())]
    own = [orientation for orientation in trained if plane_of(orientation) == plane]
    return own[0] if len(own) == 1 else _USUAL[plane]


def turned(image: Image, region: Region, orientation: str) -> tuple[Image, Region]:
    """Flip and transpose an image and its region in plane. z must already point the right way."""
    grid, axes = image.grid, np.reshape(image.grid.direction, (3, 3)).T
    across, down = map(direction, orientation[:2])
    order = [1, 0, 2] if abs(axes[1] @ across) > abs(axes[0] @ across) else [0, 1, 2]
    axes, spacing, size, start, stop = (
        np.array(values)[order]
        for values in (axes, grid.spacing, grid.shape[::-1], region.start[::-1], region.stop[::-1])
    )
    flipped = np.array([axes[0] @ across < 0, axes[1] @ down < 0, False])
    if order[0] == 0 and not flipped.any():
        return image, region
    signs = np.where(flipped, -1, 1)

    def turn(voxels: Array) -> Array:
        voxels = voxels.swapaxes(-1, -2) if order[0] else voxels
        return voxels[..., :: signs[1], :: signs[0]]

    new = Grid(
        tuple(size[::-1].tolist()),
        tuple(spacing.tolist()),
        tuple((grid.origin + (flipped * (size - 1) * spacing) @ axes).tolist()),
        tuple((axes * signs[:, None]).T.ravel().tolist()),
    )
    corner = tuple(np.where(flipped, size - stop, start)[::-1].tolist())
    return Image(new, image.dtype, lambda z: turn(image.plane(z))), Region(
        corner, turn(region.mask).copy()
    )
