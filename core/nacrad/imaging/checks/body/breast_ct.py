"""On CT, a breast is what covers the front of the chest wall, on either side of the sternum."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from nacrad.arrays import Array
from nacrad.imaging.checks.body import axilla, chest_wall, spine, surroundings
from nacrad.imaging.checks.body.body_site import BodySite, elsewhere, in_breast
from nacrad.imaging.checks.body.sections import PIXEL_CM2, PIXEL_MM, BodySection, shrunk
from nacrad.imaging.checks.body.thorax import Thorax
from nacrad.imaging.checks.body.tissues import Tissues, area
from nacrad.imaging.geometry.masks import grown

_LEAST_LUNG_CM2 = 8
_HALF_STERNUM_MM = 18
_SURE_SIDE_MM = 24
_ARM_RADIUS_MM = 60
# In a narrower view, the midline and the middle of the flank cannot be found reliably.
_LEAST_VIEW_MM = 130
# More soft tissue than this in front of a lung is a liver or a shoulder.
_THICKEST_COVER_MM = 40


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
    centre = thorax.midline.coordinates(section.centre)
    is_narrow = tissues.seen.any(axis=0).sum() * PIXEL_MM < _LEAST_VIEW_MM
    if reason := _why_not_breast(section, tissues, thorax):
        is_unsure = is_narrow and surroundings.is_on_chest_wall(section, tissues)
        return surroundings.UNPLACED if is_unsure else elsewhere(reason)
    if site := axilla.site_of(centre, tissues, thorax):
        return site
    leftwards = centre[0] if thorax.midline.shows_side and not is_narrow else 0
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
    if _shows_edge_of_lung(tissues, thorax):
        return "Its slices show only the edge of a lung, above or below the breasts."
    if _is_above_breasts(tissues, thorax):
        return "It lies above the breasts, at the level of the lungs' apices."
    if abs(centre[0]) < _HALF_STERNUM_MM:
        return "It lies at the sternum, between the breasts."
    if _shows_too_little(tissues):
        return "It lies beside a lung, and the images show no breast around it."
    return chest_wall.why_not_breast(lesion, tissues, thorax)


def _borders_on_lung(lesion: Array, tissues: Tissues) -> bool:
    """Say whether the lesion has much lung at its rim, and does not reach the skin."""
    rim = grown(lesion, 2) & ~lesion
    skin = rim & tissues.seen & ~ndimage.binary_fill_holes(tissues.body)
    return area(rim & tissues.lung) > 0.2 * area(rim) and not skin.any()


def _shows_edge_of_lung(tissues: Tissues, thorax: Thorax) -> bool:
    """Say whether the lung in view is only an apex, or a base whose thorax cannot be measured."""
    is_small = area(tissues.lung) < 0.1 * area(tissues.body)
    if thorax.midline.is_measured:
        return is_small and thorax.half_width < 100
    ahead = tissues.soft & (np.cumsum(tissues.lung, axis=0) == 0)
    cover = np.percentile(ahead.sum(axis=0)[tissues.lung.any(axis=0)], 20) * PIXEL_MM
    return bool(is_small or cover > _THICKEST_COVER_MM)


def _is_in_arm(centre: Array, tissues: Tissues, thorax: Thorax) -> bool:
    """Say whether a bone far out from the ribs is nearer to the lesion than to them."""
    parts, _ = ndimage.label(tissues.bone & shrunk(tissues.body, 2))
    large = np.bincount(parts.ravel()) * PIXEL_CM2 > 1.2
    bones = thorax.midline.coordinates(np.argwhere(large[parts] & (parts > 0)))
    bones = bones[np.abs(bones[:, 0]) > thorax.half_width]
    heights, distances = thorax.heights(bones), np.linalg.norm(bones - centre, axis=1)
    return bool(((heights > 45) & (distances < np.minimum(heights - 20, _ARM_RADIUS_MM))).any())


def _is_above_breasts(tissues: Tissues, thorax: Thorax) -> bool:
    """Say whether the lungs are small, and lie between the muscles of the shoulders."""
    if thorax.half_width > 115 or area(tissues.lung) > 1.6 * thorax.half_width**2 / 100:
        return False
    return max(axilla.shoulder_bulk(side, tissues, thorax) for side in (-1, 1)) > 0.35


def _shows_too_little(tissues: Tissues) -> bool:
    """Say whether the view holds only a piece of lung, and no skin in front of it."""
    middle = int(np.nonzero(tissues.lung)[0].mean())
    return area(tissues.lung) < 80 and area(tissues.air[:middle]) < 2
