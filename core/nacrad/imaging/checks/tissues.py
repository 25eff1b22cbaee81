"""The Hounsfield values of a section tell air, lung, fat, soft tissue and bone apart."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from nacrad.arrays import Array
from nacrad.imaging.checks.sections import PIXEL_CM2, UNSEEN, BodySection, grown, opened

_AIR_HU, _TISSUE_HU, _SOFT_HU, _BONE_HU = -975, -400, -25, 190
_LEAST_LUNG_CM2 = 3


@dataclass(frozen=True)
class Tissues:
    """Each field is a mask. The lesion is part of the body, but is none of the tissues."""

    seen: Array  # inside the field of view
    body: Array  # with the lungs, and without the table
    lung: Array
    fat: Array
    soft: Array  # all that is denser than fat
    bone: Array  # and blood with much contrast agent

    @classmethod
    def of(cls, section: BodySection) -> "Tissues":
        values, lesion = section.values, section.lesion
        seen, solid = values > UNSEEN + 3, opened(values > _TISSUE_HU)
        lung = _lung(values, solid, seen)
        body = solid | grown(lung)
        tissue = body & (values > _TISSUE_HU) & ~lesion
        return cls(
            seen=seen | body,
            body=body,
            lung=lung,
            fat=tissue & (values <= _SOFT_HU),
            soft=tissue & (values > _SOFT_HU),
            bone=tissue & (values > _BONE_HU) & ~grown(lesion),
        )


def area(mask: Array) -> float:
    """Return a mask's area in square centimetres."""
    return np.count_nonzero(mask) * PIXEL_CM2


def _lung(values: Array, solid: Array, seen: Array) -> Array:
    """Return what is denser than air, lighter than tissue, and enclosed by the body.

    Foam is as dense as lung, but much of its rim is air. Bowel gas is as light as air.
    """
    light = values < _TISSUE_HU
    outside = ~ndimage.binary_fill_holes(solid)
    parts, count = ndimage.label(opened(light & seen & ~(outside & (values < _AIR_HU))))
    beside_unseen = grown(~seen, 2)
    lung = np.zeros_like(solid)
    sizes = np.bincount(parts.ravel(), minlength=count + 1) * PIXEL_CM2
    for number in np.flatnonzero(sizes[1:] >= _LEAST_LUNG_CM2) + 1:
        part = parts == number
        rim = grown(part, 2) & ~grown(part) & ~beside_unseen
        enclosed = rim.any() and solid[rim].mean() > 0.8
        if enclosed and np.median(values[part]) > _AIR_HU:
            lung |= part
    return lung
