"""On CT, a breast is what covers the front of the chest wall, on either side of the sternum."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from nacrad.arrays import Array
from nacrad.imaging.checks import chest_wall, spine, surroundings
from nacrad.imaging.checks.body_site import BodySite, elsewhere, in_breast
from nacrad.imaging.checks.sections import PIXEL_CM2, PIXEL_MM, BodySection, grown, shrunk
from nacrad.imaging.checks.thorax import Thorax
from nacrad.imaging.checks.tissues import Tissues, area

_LEAST_LUNG_CM2 = 8
_HALF_STERNUM_MM = 18
_SURE_SIDE_MM = 24
_ARM_RADIUS_MM = 60


def site_of(sections: Iterator[BodySection]) -> BodySite:
    """Return the site on which most sections agree. It has a side only if none contradicts it."""
    sites: list[BodySite] = []
    for section in sections:
        sites.append(_site_in(section))
        agreeing = [site for site in sites if site.place == sites[-1].place]
        if len(agreeing) == 2:
            sides = {site.side for site in agreeing} - {None}
            return agreeing[0]._replace(side=sides.pop() if len(sides) == 1 else None)
    return sites[0]


def _site_in(section: BodySection) -> BodySite:
    tissues = Tissues.of(section)
    if surroundings.is_outside(section, tissues):
        return elsewhere("It lies in the air outside the patient.")
    if section.plane != "axial" or area(tissues.lung) < _LEAST_LUNG_CM2:
        return surroundings.site_of(section, tissues)
    thorax = Thorax.of(tissues)
    if reason := _why_not_breast(section, tissues, thorax):
        return elsewhere(reason)
    leftwards = thorax.midline.coordinates(section.centre)[0] if thorax.midline.shows_side else 0
    return in_breast("It lies in the breast, outside the chest wall.", leftwards, _SURE_SIDE_MM)


def _why_not_breast(section: BodySection, tissues: Tissues, thorax: Thorax) -> str | None:
    lesion = thorax.midline.coordinates(np.argwhere(section.lesion))
    centre = lesion.mean(axis=0)
    if np.median(thorax.heights(lesion)) < 0 or _borders_on_lung(section.lesion, tissues):
        return "It lies inside the chest wall."
    if spine.is_in_front(tissues, thorax.midline):
        return "The spine lies where the images' header says that the front is."
    if _is_in_arm(centre, tissues, thorax):
        return "It lies in an arm or a shoulder."
    if centre[1] > thorax.middle:
        return "It lies in the back or the flank."
    if not thorax.midline.is_measured and _is_far_from_lung(tissues):
        return "Its slices show only the edge of a lung, above or below the breasts."
    if _is_above_breasts(tissues, thorax):
        return "It lies above the breasts, at the level of the lungs' apices."
    if abs(centre[0]) < _HALF_STERNUM_MM:
        return "It lies at the sternum, between the breasts."
    return chest_wall.why_not_breast(lesion, tissues, thorax)


def _borders_on_lung(lesion: Array, tissues: Tissues) -> bool:
    """Say whether the lesion has much lung at its rim, and does not reach the skin."""
    rim = grown(lesion, 2) & ~lesion
    skin = rim & tissues.seen & ~ndimage.binary_fill_holes(tissues.body)
    return area(rim & tissues.lung) > 0.2 * area(rim) and not skin.any()


def _is_far_from_lung(tissues: Tissues) -> bool:
    """Say whether a liver or a shoulder stands in front of nearly all the lung that is in view."""
    ahead = tissues.soft & (np.cumsum(tissues.lung, axis=0) == 0)
    return bool(np.percentile(ahead.sum(axis=0)[tissues.lung.any(axis=0)], 20) * PIXEL_MM > 40)


def _is_in_arm(centre: Array, tissues: Tissues, thorax: Thorax) -> bool:
    """Say whether a bone far out from the ribs is nearer to the lesion than to them."""
    parts, _ = ndimage.label(tissues.bone & shrunk(tissues.body, 2))
    large = np.bincount(parts.ravel()) * PIXEL_CM2 > 1.2
    bones = thorax.midline.coordinates(np.argwhere(large[parts] & (parts > 0)))
    bones = bones[np.abs(bones[:, 0]) > thorax.half_width]
    heights, distances = thorax.heights(bones), np.linalg.norm(bones - centre, axis=1)
    return bool(((heights > 45) & (distances < np.minimum(heights - 20, _ARM_RADIUS_MM))).any())


def _is_above_breasts(tissues: Tissues, thorax: Thorax) -> bool:
    """Say whether the lungs are narrow, and lie between the muscles of the shoulders."""
    if not thorax.midline.is_measured or thorax.half_width > 110:
        return False
    muscle = thorax.midline.coordinates(np.argwhere(tissues.soft))
    beside = np.count_nonzero(np.abs(muscle[:, 0]) > thorax.half_width) * PIXEL_MM**2
    return bool(beside > 0.9 * thorax.half_width**2)
