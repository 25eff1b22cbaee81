"""A shell is a region around a lesion: a ring outside it, or a band across its boundary."""

import numpy as np

from nacrad.arrays import Array
from nacrad.features.parameters.regions import bounds
from nacrad.imaging.geometry.limits import check_box
from nacrad.imaging.geometry.volume import Grid, Image, Region
from nacrad.refusal import Refusal

# Distances come in single precision, and a voxel at exactly the width belongs to the shell.
_ROUNDING = 1 + 1e-6


def shell(image: Image, lesion: Region, name: str) -> Region:
    """Return the named ring or band of a lesion.

    A voxel's distance is from its centre to the nearest centre on the boundary's other side.
    """
    inside, outside = bounds(name)
    near, inner = image.around(lesion, [int(outside / s) + 1 for s in image.grid.spacing[::-1]])
    check_box(near.grid.shape)
    mask = np.zeros(near.grid.shape, np.bool_)
    mask[inner.box] = inner.mask
    found = ~mask & (_distances(mask, near.grid) <= outside * _ROUNDING)
    if inside and not mask.all():
        found |= mask & (_distances(~mask, near.grid) <= -inside * _ROUNDING)
    if not found.any():
        raise Refusal("lesion-too-small", f"The region {name} holds no voxel.", "Widen it.")
    return Region.of(found, np.subtract(lesion.start, inner.start).tolist())


def _distances(to: Array, grid: Grid) -> Array:
    import SimpleITK as sitk

    from nacrad.imaging.geometry.itk import to_itk

    found = sitk.SignedMaurerDistanceMap(
        to_itk(to.view(np.uint8), grid), squaredDistance=False, useImageSpacing=True
    )
    return np.asarray(sitk.GetArrayFromImage(found))
