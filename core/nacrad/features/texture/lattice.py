"""A lattice lays a region out for the texture kernels."""

import numpy as np

from nacrad.arrays import Array
from nacrad.features.texture.directions import Steps
from nacrad.imaging.geometry.limits import check_box

# A kernel takes this many places at a time, to stay in the fastest cache.
STRETCH = 4096


class Lattice:
    """A lattice is the region's box as a flat array, with an empty border of `reach` voxels.

    A neighbour is then a fixed offset away, and no kernel needs a bounds check.
    """

    def __init__(self, mask: Array, reach: int) -> None:
        self.mask, self._reach = mask, reach
        check_box(shape := [size + 2 * reach for size in mask.shape])
        padded = np.zeros(shape, np.bool_)
        padded[reach:-reach, reach:-reach, reach:-reach] = mask
        self._strides = np.array(padded.strides)
        self.plane = padded[0].size
        self.inside = padded.ravel()
        self.voxels = np.flatnonzero(self.inside).astype(np.uint32)
        # `stretches` holds the number of each stretch's first voxel, and then the count of voxels.
        places = np.arange(self.voxels[0], int(self.voxels[-1]) + 1 + STRETCH, STRETCH)
        self.stretches = np.unique(self.voxels.searchsorted(places)).astype(np.uint32)
        # The images of one region share what is cached here.
        self.cache: dict[object, Array] = {}

    def offsets(self, steps: Steps) -> Array:
        if steps not in self.cache:
            self.cache[steps] = np.array(steps) @ self._strides
        return self.cache[steps]

    def places(self, mask: Array) -> Array:
        """Return the flat indices of another mask of the same box."""
        return np.asarray((np.argwhere(mask) + self._reach) @ self._strides)

    def aligned(self, steps: Steps) -> Array:
        """Return, for each direction, whether any two voxels lie on one line along it."""
        if (key := ("aligned", steps)) not in self.cache:
            pairs = zip(steps, self.offsets(steps).tolist(), strict=True)
            self.cache[key] = np.array([self._share_a_line(*pair) for pair in pairs])
        return self.cache[key]

    def _share_a_line(self, step: tuple[int, ...], offset: int) -> bool:
        if self.inside[offset:][self.voxels[:: len(self.voxels) // 64 + 1]].any():
            return True
        if any(move and size == 1 for move, size in zip(step, self.mask.shape, strict=True)):
            return False
        if self.inside[offset:][self.voxels].any():
            return True
        lines = np.cross(np.argwhere(self.mask), step)
        return len(np.unique(lines, axis=0)) < len(lines)
