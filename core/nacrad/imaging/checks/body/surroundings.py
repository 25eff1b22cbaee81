"""Where CT shows no chest, a lesion's surroundings can still show that it is not in a breast."""

import numpy as np
from scipy import ndimage

from nacrad.imaging.checks.body.body_site import BodySite, elsewhere
from nacrad.imaging.checks.body.sections import PIXEL_MM, BodySection, grown, opened
from nacrad.imaging.checks.body.tissues import Tissues, area

_NEAR_MM = 20
# No breast has so large a cross-section.
_TRUNK_CM2 = 300
# Gland is mixed with fat, and so is lighter than muscle.
_MUSCLE_HU = 35


def is_outside(section: BodySection, tissues: Tissues) -> bool:
    """Say whether the lesion is air, or is surrounded by air, that is no part of a lung."""
    air = ~tissues.body & ~ndimage.binary_fill_holes(tissues.body)
    rim = grown(section.lesion, 3) & ~grown(section.lesion, 2) & tissues.seen
    return bool(air[section.lesion].mean() > 0.6 or (rim.any() and air[rim].mean() > 0.75))


def site_of(section: BodySection, tissues: Tissues) -> BodySite:
    distances = ndimage.distance_transform_edt(~section.lesion) * PIXEL_MM
    near = (distances <= _NEAR_MM) & ~grown(section.lesion)
    if area(tissues.lung & near) > 1:
        return elsewhere("It lies in or beside a lung.")
    if area(tissues.bone & near) > 1:
        return elsewhere("It lies in or beside a bone.")
    soft = opened(tissues.soft) & near
    if area(soft) > 0.5 * area(tissues.body & near) and (
        np.median(section.values[soft]) > _MUSCLE_HU
    ):
        return elsewhere("It lies in muscle or in an organ, and not in fat or gland.")
    has_skin = area(tissues.seen & ~tissues.body) > 10
    is_trunk = has_skin and area(tissues.body) > _TRUNK_CM2
    if section.plane == "axial" and (is_trunk or area(tissues.bone) > 1.5):
        return elsewhere("Its slices show a limb, the neck or the trunk, but no lung.")
    return BodySite(
        "undetermined", "It lies in fat or gland, but the images do not show the chest around it."
    )
