"""Where CT shows no chest, a lesion's surroundings can still show that it is not in a breast."""

import numpy as np
from scipy import ndimage

from nacrad.imaging.checks.body.body_site import BodySite, elsewhere
from nacrad.imaging.checks.body.sections import PIXEL_MM, BodySection, opened
from nacrad.imaging.checks.body.tissues import Tissues, area
from nacrad.imaging.geometry.masks import grown

_NEAR_MM = 20
# No breast has so large a cross-section.
_TRUNK_CM2 = 300
# Gland is mixed with fat, and so is lighter than muscle.
_MUSCLE_HU = 35
# The fat around a lesion is followed this far towards the skin.
_FAT_REACH_MM = 45
_CLEAR_AIR_HU = -975
UNPLACED = BodySite(
    "undetermined",
    "It lies in fat or gland, but only axial images of more of the chest could show a breast.",
)


def is_outside(section: BodySection, tissues: Tissues) -> bool:
    """Say whether the lesion is air, or is surrounded by air, that is no part of a lung."""
    air = ~tissues.body & ~ndimage.binary_fill_holes(tissues.body)
    rim = grown(section.lesion, 3) & ~grown(section.lesion, 2) & tissues.seen
    return bool(air[section.lesion].mean() > 0.6 or (rim.any() and air[rim].mean() > 0.75))


def is_on_chest_wall(section: BodySection, tissues: Tissues) -> bool:
    """Say whether the lesion is set in the fat under the skin, with lung only beyond a wall.

    The fat of the mediastinum does not count, since it does not lead to the skin.
    """
    rim = grown(section.lesion, 2) & ~section.lesion
    if not tissues.lung.any() or area(rim & tissues.lung) > 0.1 * area(rim):
        return False
    # Clothes may lie between the skin and the clear air.
    outside = tissues.seen & ~ndimage.binary_fill_holes(tissues.body)
    clear = outside & (section.values < _CLEAR_AIR_HU)
    air = ndimage.binary_propagation(clear, mask=outside)
    # The blurred edge of a lung is as dense as fat.
    fat = tissues.fat & ~grown(tissues.lung, 2)
    steps = round(_FAT_REACH_MM / PIXEL_MM)
    under_skin = ndimage.binary_dilation(grown(air, 3) & fat, iterations=steps, mask=fat)
    return area(rim & under_skin) > 0.25 * area(rim & tissues.body)


def site_of(section: BodySection, tissues: Tissues) -> BodySite:
    distances = ndimage.distance_transform_edt(~section.lesion) * PIXEL_MM
    near = (distances <= _NEAR_MM) & ~grown(section.lesion)
    # Lung and ribs are near many a tumour of the breast, but lie beyond the chest wall.
    on_chest = is_on_chest_wall(section, tissues)
    if area(tissues.lung & near) > 1 and not on_chest:
        return elsewhere(
            f"It lies in a lung or within {_NEAR_MM} mm of one, and no fat is seen to lead from it "
            "to the skin. Axial images of the whole chest would show its place better."
        )
    if area(tissues.bone & near) > 1 and not on_chest:
        return elsewhere("It lies in or beside a bone.")
    soft = opened(tissues.soft) & near
    if area(soft) > 0.5 * area(tissues.body & near) and (
        np.median(section.values[soft]) > _MUSCLE_HU
    ):
        return elsewhere("It lies in muscle or in an organ, and not in fat or gland.")
    has_skin = area(tissues.seen & ~tissues.body) > 10
    is_trunk = has_skin and area(tissues.body) > _TRUNK_CM2
    if section.plane == "axial" and (is_trunk or (area(tissues.bone) > 1.5 and not on_chest)):
        return elsewhere("Its slices show a limb, the neck or the trunk, but no lung.")
    return UNPLACED
