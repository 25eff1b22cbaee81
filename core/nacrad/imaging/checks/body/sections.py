"""A body section is a slice through a lesion, on a coarse grid along the patient's axes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from nacrad.arrays import Array
from nacrad.imaging.geometry.masks import grown
from nacrad.imaging.geometry.orientation import direction, plane_of
from nacrad.imaging.geometry.volume import Grid, Image, Region

PIXEL_MM = 3.0
PIXEL_CM2 = PIXEL_MM**2 / 100
# This value stands for whatever lies outside the image. CT's padding is raised to it.
UNSEEN = -1024.0
# No body is wider than this, so a wrong pixel spacing cannot exhaust the memory.
_MOST_PIXELS = 300
_DOWN_AND_ACROSS = {"axial": "PL", "sagittal": "PS", "coronal": "IL"}


@dataclass(frozen=True)
class BodySection:
    """Rows run from the front to the back, unless the plane is coronal.

    Columns run towards the patient's left, unless the plane is sagittal.
    """

    plane: str
    values: Array
    lesion: Array
    position: Array  # of the lesion's centre, in the patient

    @property
    def centre(self) -> Array:
        """Return the row and column of the lesion's centre."""
        return np.asarray(np.argwhere(self.lesion).mean(axis=0))


def through(image: Image, region: Region) -> Iterator[BodySection]:
    """Yield up to three sections through the region's largest part, from the middle outwards."""
    block = np.maximum(np.round(PIXEL_MM / np.array(image.grid.spacing[1::-1])), 1).astype(int)
    planes, part, corner = _largest_part(region, block)
    filled = np.cumsum(part.sum(axis=(1, 2)))
    for index in dict.fromkeys(np.searchsorted(filled, filled[-1] * np.array([0.5, 0.75, 0.25]))):
        z = int(planes[index])
        values = _block_means(np.maximum(image.plane(z), np.float32(UNSEEN)), block)
        lesion = np.zeros(values.shape, np.float32)
        lesion[corner[0] :, corner[1] :][: part.shape[1], : part.shape[2]] = part[index]
        yield _upright(values, lesion, image.grid, z, block)


def shrunk(mask: Array, pixels: int = 1) -> Array:
    """Return the mask without its edge. The edge of the view is none, as the body goes on there."""
    return ~grown(~mask, pixels)


def opened(mask: Array, pixels: int = 1) -> Array:
    """Return the mask without its thin parts."""
    return grown(shrunk(mask, pixels), pixels)


def _block_means(plane: Array, block: Array) -> Array:
    """Average blocks of pixels. The last row and column are repeated to fill the last blocks."""
    plane = np.pad(plane, [(0, extra) for extra in -np.array(plane.shape) % block], mode="edge")
    rows = plane.reshape(-1, block[0], plane.shape[1]).sum(axis=1, dtype=np.float32)
    sums = sum(rows[:, first :: block[1]] for first in range(block[1]))
    return np.asarray(sums / block.prod(), np.float32)


def _largest_part(region: Region, block: Array) -> tuple[Array, Array, Array]:
    """Return some planes, the share of each block that the largest part fills, and its corner."""
    filled = region.mask.any(axis=(1, 2))
    # One empty plane stands for each gap.
    planes = np.flatnonzero(filled | np.roll(filled, 1))
    corner, before = np.divmod(region.start[1:], block)
    padding = np.stack([before, -np.array(region.stop[1:]) % block], axis=1)
    shares = np.stack([_block_means(np.pad(region.mask[z], padding), block) for z in planes])
    parts, _ = ndimage.label(shares > 0, np.ones((3, 3, 3)))
    largest = np.bincount(parts[parts > 0], shares[parts > 0]).argmax()
    return planes + region.start[0], shares * (parts == largest), corner


def _upright(values: Array, lesion: Array, grid: Grid, z: int, block: Array) -> BodySection:
    plane = plane_of(grid.orientation)
    axes = np.array([direction(letter) for letter in _DOWN_AND_ACROSS[plane]])
    to_section = axes @ (grid.steps[1:] * block[:, None]).T / PIXEL_MM
    centre = np.array(ndimage.center_of_mass(lesion))
    corners = (np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * (np.array(values.shape) - 1)).T
    low = np.maximum((to_section @ corners).min(axis=1), to_section @ centre - _MOST_PIXELS)
    high = np.minimum((to_section @ corners).max(axis=1), to_section @ centre + _MOST_PIXELS)
    shape, to_blocks = np.floor(high - low + 1e-6).astype(int) + 1, np.linalg.inv(to_section)
    # The section is centred on the image, so that a mirrored image gives a mirrored section.
    start = (low + high - shape + 1) / 2
    values, lesion = (
        ndimage.affine_transform(part, to_blocks, to_blocks @ start, shape, order=1, cval=outside)
        for part, outside in ((values, UNSEEN), (lesion, 0))
    )
    inside = lesion > lesion.max() / 2
    if not inside.any():
        inside[tuple((to_section @ centre - start).round().astype(int).clip(0, shape - 1))] = True
    position = grid.positions(np.array([z, *((centre + 0.5) * block - 0.5)]))
    return BodySection(plane, values, inside, position)
