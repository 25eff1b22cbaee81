"""The Hounsfield values of a section tell air, lung, fat, soft tissue and bone apart."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from nacrad.arrays import Array
from nacrad.imaging.checks.body.sections import PIXEL_CM2, UNSEEN, BodySection, opened
from nacrad.imaging.geometry.masks import grown

_AIR_HU, _TISSUE_HU, _SOFT_HU, _BONE_HU = -975, -400, -25, 190
_LIGHTEST_LUNG_HU = -935
_LEAST_PART_CM2, _LARGEST_GAS_CM2 = 3, 30


@dataclass(frozen=True)
class Tissues:
    """Each field is a mask. The lesion is part of the body, but is none of the tissues."""

    seen: Array  # inside the field of view
    air: Array
    body: Array  # with the lungs, and without the table
    lung: Array
    fat: Array
    soft: Array  # all that is denser than fat
    bone: Array  # and blood with much contrast agent

    @classmethod
    def of(cls, section: BodySection) -> "Tissues":
        values, lesion = section.values, section.lesion
        seen, solid = values > UNSEEN + 3, opened(values > _TISSUE_HU)
        lung = _lung(values, solid, seen, lesion)
        body = solid | grown(lung)
        tissue = body & (values > _TISSUE_HU) & ~lesion
        return cls(
            seen=seen | body,
            air=seen & ~body & (values < _LIGHTEST_LUNG_HU),
            body=body,
            lung=lung,
            fat=tissue & (values <= _SOFT_HU),
            soft=tissue & (values > _SOFT_HU),
            bone=tissue & (values > _BONE_HU) & ~grown(lesion),
        )


def area(mask: Array) -> float:
    """Return a mask's area in square centimetres."""
    return np.count_nonzero(mask) * PIXEL_CM2


def _lung(values: Array, solid: Array, seen: Array, lesion: Array) -> Array:
    """Return what is denser than air, lighter than tissue, and enclosed by the chest wall.

    Foam and clothes are as dense as lung, but border on air, on the table, or on skin with fat
    beneath it.
    """
    outside = ~ndimage.binary_fill_holes(solid)
    light = (values < _TISSUE_HU) & seen & ~(outside & (values < _AIR_HU))
    parts, count = ndimage.label(opened(light))
    in_view, bulk = ndimage.binary_erosion(seen, iterations=2), grown(opened(solid, 2), 2)
    lung = np.zeros_like(solid)
    sizes = np.bincount(parts.ravel(), minlength=count + 1) * PIXEL_CM2
    for number in np.flatnonzero(sizes[1:] >= _LEAST_PART_CM2) + 1:
        part = parts == number
        rim = grown(part, 3) & ~grown(part) & ~lesion
        shown = rim & in_view
        deep = shown & ~grown(part, 2)
        is_cut = outside[part].any()
        # Emphysema is nearly as light as bowel gas, but is larger.
        lightest = _LIGHTEST_LUNG_HU if is_cut or sizes[number] < _LARGEST_GAS_CM2 else _AIR_HU
        if (
            area(shown) > 0.25 * area(rim)
            and (solid & bulk if is_cut else solid)[shown].mean() > 0.8
            and area(deep & (values > _SOFT_HU)) > (0.5 if is_cut else 0.35) * area(deep)
            and np.median(values[part]) > lightest
        ):
            lung |= part
    return lung & (not _is_bowel(lung, solid))


def _is_bowel(light: Array, solid: Array) -> bool:
    """Say whether there is little of what could be lung, and none of it towards the back."""
    rows = np.nonzero(solid)[0]
    if not light.any() or area(light) > 0.11 * area(solid):
        return False
    return area(light[int(np.percentile(rows, 62)) :]) < _LEAST_PART_CM2
