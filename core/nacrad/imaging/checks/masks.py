"""These functions take a mask apart, and read the voxels under it and around it.

SciPy is slow to load, so it is imported on use.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from nacrad.arrays import Array
from nacrad.imaging.geometry.limits import MAX_BOX_VOXELS, MAX_PARTS, too_large
from nacrad.imaging.geometry.masks import grown
from nacrad.imaging.geometry.volume import Grid, Image, Region

# These are a pixel and its four neighbours in the same slice.
_CROSS = np.array([[[0, 1, 0], [1, 1, 1], [0, 1, 0]]], np.bool_)
# The boxes of a mask's parts can overlap, and may together be this many times the largest box.
_MOST_OVERLAP = 2


def cut(mask: Array, box: Region) -> Region:
    """Return the region of a mask that fills the box of another region."""
    return replace(Region.of(mask, box.start), grid=box.grid)


def widened(region: Region, grid: Grid, reach: Sequence[int]) -> Region:
    """Return the region in a box that is `reach` voxels wider, as far as the grid goes."""
    before = np.minimum(reach, region.start)
    after = np.minimum(reach, np.subtract(grid.shape, region.stop))
    mask = np.pad(region.mask, np.column_stack([before, after]))
    return Region(tuple((region.start - before).tolist()), mask, region.grid)


def values_in_box(image: Image, region: Region) -> Array:
    """Return the image's values in the region's box.

    A region on a grid of its own gets those of the nearest voxels.
    """
    if region.grid is None:
        return replace(image, dtype=np.dtype(np.float64)).take(region.indices())
    values, (planes, *across) = np.empty(region.mask.shape), region.indices()
    for out, z in zip(values, planes, strict=True):
        voxels = np.stack(np.broadcast_arrays(z, *np.ix_(*across)), axis=-1)
        found = image.grid.indices(region.grid.positions(voxels)).round().astype(int)
        found = found.clip(0, np.subtract(image.grid.shape, 1))
        for plane in np.unique(found[..., 0]).tolist():
            here = found[..., 0] == plane
            out[here] = image.plane(plane)[found[here, 1], found[here, 2]]
    return values


def values_of(image: Image, region: Region) -> Array:
    return np.asarray(values_in_box(image, region)[region.mask])


def shrunk(mask: Array) -> Array:
    """Return the mask without the pixels at its edge in each slice."""
    return ~grown(np.pad(~mask, [(0, 0), (1, 1), (1, 1)], constant_values=True))[:, 1:-1, 1:-1]


def reached(mask: Array, seeds: Array) -> Array:
    """Return the pieces of each slice of the mask that hold a seed."""
    from scipy import ndimage

    labels, count = ndimage.label(mask, np.pad(_CROSS, [(1, 1), (0, 0), (0, 0)]))
    chosen = np.zeros(count + 1, np.bool_)
    chosen[labels[seeds & mask]] = True
    return np.asarray(chosen[labels])


def border(shape: Sequence[int]) -> Array:
    """Return a mask of each slice's outermost rows and columns."""
    found = np.ones(shape, np.bool_)
    found[:, 1:-1, 1:-1] = False
    return found


def holes(mask: Array) -> Array:
    """Return the pixels that the mask encloses in their slice."""
    return np.asarray(~mask & ~reached(~mask, border(mask.shape)))


def parts_of(region: Region) -> list[Region]:
    """Return the region's parts, the largest first. Voxels that share a corner are connected."""
    from scipy import ndimage

    parts: list[Region] = []
    room = _MOST_OVERLAP * MAX_BOX_VOXELS
    for block in _blocks(region):
        labels, count = ndimage.label(block.mask, np.ones((3, 3, 3)))
        if len(parts) + count > MAX_PARTS:
            raise too_large(f"The segment is scattered over more than {MAX_PARTS:,} pieces.")
        for number, box in enumerate(ndimage.find_objects(labels), 1):
            if (room := room - labels[box].size) < 0:
                raise too_large("The segment has too many large pieces that lie among each other.")
            start = tuple(at + side.start for at, side in zip(block.start, box, strict=True))
            parts.append(Region(start, labels[box] == number, region.grid))
    return sorted(parts, key=lambda part: -np.count_nonzero(part.mask))


def _blocks(region: Region) -> Iterator[Region]:
    """Split a box along its empty planes, so that the space between far parts costs no memory."""
    waiting = [region]
    while waiting:
        block = waiting.pop()
        for axis in range(3):
            used = block.mask.any(axis=tuple({0, 1, 2} - {axis}))
            if not used.all():
                edges = np.flatnonzero(np.diff(used, prepend=False, append=False))
                for low, high in edges.reshape(-1, 2).tolist():
                    start = tuple(at + low * (k == axis) for k, at in enumerate(block.start))
                    part = block.mask[(slice(None),) * axis + (slice(low, high),)]
                    waiting.append(Region(start, part))
                break
        else:
            yield block


def joined(parts: Sequence[Region]) -> Region:
    start = np.min([part.start for part in parts], axis=0)
    mask = np.zeros(np.max([part.stop for part in parts], axis=0) - start, np.bool_)
    for part in parts:
        mask[Region(tuple(part.start - start), part.mask).box] |= part.mask
    return Region(tuple(start.tolist()), mask, parts[0].grid)


def points_of(region: Region, grid: Grid) -> Array:
    """Return the centres of the region's voxels in the patient."""
    return np.vstack([grid.positions(np.argwhere(s.mask) + s.start) for s in region.slabs()])


def distances(main: Region, others: Sequence[Region], grid: Grid) -> Array:
    """Return the millimetres from each of the other regions to the nearest voxel of `main`."""
    from scipy.spatial import KDTree

    def surface(region: Region) -> Array:
        inner = shrunk(region.mask)
        inner[[0, -1]] = False
        inner[1:-1] &= region.mask[2:] & region.mask[:-2]
        return points_of(replace(region, mask=region.mask & ~inner), grid)

    tree = KDTree(surface(main))
    return np.array([tree.query(surface(other))[0].min() for other in others]).round(6)
