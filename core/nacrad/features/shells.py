"""Regions around a lesion: a ring outside it, and a band across its boundary."""

import re

import numpy as np

from nacrad.imaging.volume import Array, Grid, Image, Region, check_box
from nacrad.refusal import Refusal

MAX_WIDTH = 100
# Distances come in single precision, and a voxel at exactly the width belongs to the shell.
_ROUNDING = 1 + 1e-6


def shell_name(text: str) -> str:
    """From `ring:5` or `band:10`, as users write it, to `ring-5mm`, as features carry it."""
    match = re.fullmatch(r"(ring|band)[-:= ]?(\d+\.?\d*) ?(mm)?", text.strip().lower())
    if not match or not 0.01 <= float(match[2]) <= MAX_WIDTH:
        raise Refusal(
            "bad-region",
            f"The region {text} is not understood.",
            f"Write ring:WIDTH or band:WIDTH, with a width of up to {MAX_WIDTH} mm.",
        )
    return f"{match[1]}-{float(match[2]):g}mm"


def bounds(name: str) -> tuple[float, float]:
    """Millimetres from the lesion's surface, negative inside."""
    kind, width = shell_name(name).removesuffix("mm").split("-")
    return (0.0, float(width)) if kind == "ring" else (-float(width) / 2, float(width) / 2)


def shell(image: Image, lesion: Region, name: str) -> Region:
    """A voxel's distance is from its centre to the nearest centre on the boundary's other side."""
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

    from nacrad.imaging.itk import to_itk

    found = sitk.SignedMaurerDistanceMap(
        to_itk(to.view(np.uint8), grid), squaredDistance=False, useImageSpacing=True
    )
    return np.asarray(sitk.GetArrayFromImage(found))
