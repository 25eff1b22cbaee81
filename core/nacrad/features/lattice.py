"""A region laid out for the texture kernels."""

import itertools
from dataclasses import dataclass

import numpy as np

from nacrad.imaging.volume import Array

# One of each opposite pair among the 26 neighbours, as (z, y, x) steps.
DIRECTIONS = tuple(step for step in itertools.product((-1, 0, 1), repeat=3) if step > (0, 0, 0))


@dataclass(frozen=True)
class Lattice:
    """The region's box as a flat array with an empty border.

    A neighbour is then a fixed offset away, and no kernel needs a bounds check.
    """

    inside: Array
    voxels: Array  # flat indices of the region, ascending
    offsets: Array  # flat distance to the neighbour along each of DIRECTIONS
    paired: Array  # for each direction: are any two voxels neighbours along it?
    aligned: Array  # for each direction: do any two voxels lie on one line along it?
    longest_side: int

    @classmethod
    def of(cls, mask: Array) -> "Lattice":
        padded = np.zeros(np.add(mask.shape, 2), np.uint8)
        padded[1:-1, 1:-1, 1:-1] = mask
        inside = padded.ravel()
        offsets = np.array(DIRECTIONS) @ np.array(padded.strides)
        paired = np.array([(inside[offset:] & inside[:-offset]).max() > 0 for offset in offsets])
        aligned = np.array(
            [pair or _share_a_line(mask, d) for pair, d in zip(paired, DIRECTIONS, strict=True)]
        )
        voxels = np.flatnonzero(inside.view(np.bool_)).astype(np.uint32)
        return cls(inside, voxels, offsets, paired, aligned, max(mask.shape))


def _share_a_line(mask: Array, direction: tuple[int, ...]) -> bool:
    if any(step and size == 1 for step, size in zip(direction, mask.shape, strict=True)):
        return False
    lines = np.cross(np.argwhere(mask), direction)
    return len(np.unique(lines, axis=0)) < len(lines)
