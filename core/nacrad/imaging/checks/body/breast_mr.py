"""On MR, the header names the breast, and the body's outline can contradict it or give the side."""

import numpy as np
from scipy import ndimage

from nacrad.arrays import Array
from nacrad.imaging.checks.body.body_site import BodySite, elsewhere, in_breast
from nacrad.imaging.checks.body.header_anatomy import HeaderAnatomy
from nacrad.imaging.checks.body.sections import PIXEL_MM, UNSEEN, BodySection, opened, shrunk
from nacrad.imaging.geometry.masks import grown

# A body that is this wide is in view from one side to the other.
_BOTH_SIDES_MM = 230
# A breast coil holds each breast about 90 mm from the scanner's middle.
_SURE_IN_COIL_MM, _SURE_IN_VIEW_MM = 45, 25
_NAMED = "The images' header names the breast."


def site_of(section: BodySection, header: HeaderAnatomy) -> BodySite:
    if header.part == "other":
        return elsewhere("The images' header names another part of the body than the breast.")
    body = _body(section)
    sternum = _sternum(body) if section.plane == "axial" else None
    if _is_behind_breasts(section, body, sternum):
        return elsewhere("It lies behind the breasts.")
    if header.part is None:
        if sternum is None and not _could_be_breast(section, body):
            return elsewhere("The header does not name the breast, and the images do not show one.")
        return BodySite("undetermined", "The images' header does not name the part of the body.")
    in_scanner = float(section.position[0])
    if sternum is None:
        return in_breast(_NAMED, in_scanner if header.is_prone else 0, _SURE_IN_COIL_MM)
    in_view = (section.centre[1] - sternum[1]) * PIXEL_MM
    return in_breast(_NAMED, in_view if in_view * in_scanner > 0 else 0, _SURE_IN_VIEW_MM)


def _body(section: BodySection) -> Array:
    """Return what is brighter than the air, with all that it encloses."""
    values = section.values
    bright = np.percentile(values[(values > UNSEEN) & ~section.lesion | section.lesion], 95)
    closed = shrunk(grown((values > 0.12 * bright) | section.lesion))
    return opened(ndimage.binary_fill_holes(closed)) | section.lesion


def _sternum(body: Array) -> Array | None:
    """Return the row and column of the skin between the breasts, if both breasts are in view."""
    columns = np.flatnonzero(body.any(axis=0))
    if len(columns) * PIXEL_MM < _BOTH_SIDES_MM:
        return None
    middle, fronts = (columns[0] + columns[-1]) // 2, body.argmax(axis=0)
    near = columns[np.abs(columns - middle) * PIXEL_MM < 40]
    if not len(near) or np.ptp(near) >= len(near):
        return None
    deepest = near[fronts[near] >= fronts[near].max() - 1]
    row, column = np.median(fronts[deepest]), np.median(deepest)
    tips = fronts[columns[columns <= column]].min(), fronts[columns[columns >= column]].min()
    return np.array([row, column]) if (row - max(tips)) * PIXEL_MM >= 10 else None


def _is_behind_breasts(section: BodySection, body: Array, sternum: Array | None) -> bool:
    """Say whether the lesion lies well behind the skin between, or above and below, the breasts."""
    front = np.argwhere(section.lesion)[:, 0].min()
    if sternum is not None:
        aside = abs(section.centre[1] - sternum[1]) * PIXEL_MM
        # The chest wall curves backwards from the sternum to the flank.
        return bool((front - sternum[0]) * PIXEL_MM > min(25 + 100 * (aside / 140) ** 3, 130))
    ends = body[:, :3].any(axis=1), body[:, -3:].any(axis=1)
    if section.plane != "sagittal" or not all(end.any() for end in ends):
        return False
    skin = [end.argmax() for end in ends]
    return bool(min(skin) > 0 and (front - max(skin)) * PIXEL_MM > 60)


def _could_be_breast(section: BodySection, body: Array) -> bool:
    """Say whether the outline fits a breast, which has air in front and is widest at its base."""
    if section.plane == "coronal" or body.mean() > 0.97:
        return True
    edge = max(len(body) // 6, 1)
    in_front, behind = body[:edge].mean(), body[-edge:].mean()
    return bool(in_front < 0.7 and behind > max(in_front, 0.2))
