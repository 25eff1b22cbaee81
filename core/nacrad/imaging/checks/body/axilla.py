"""The axilla is the fat between the pectoral muscle and the muscles of the shoulder blade."""

import numpy as np
from scipy import ndimage

from nacrad.arrays import Array
from nacrad.imaging.checks.body.body_site import BodySite, elsewhere
from nacrad.imaging.checks.body.sections import PIXEL_MM, opened
from nacrad.imaging.checks.body.thorax import Thorax
from nacrad.imaging.checks.body.tissues import Tissues

# The shoulder's muscles have this bulk at the axilla's floor, at the tail's top, and well above it.
FLOOR_BULK = 0.1
_LEVELS = FLOOR_BULK, 0.165, 0.2
# The lowest nodes lie up to this far in front of those muscles.
_NODES_MM = 20
# The pectoral muscle's edge lies this far behind the sternum, in parts of the thorax's half width.
_PECTORAL_EDGE = 0.45, 0.6
_RIBS_MM, _THICKEST_WALL_MM = 9, 60
# No fascia shows between the tail and the axilla, so their border is this wide.
_BORDER_MM = 8
_USUAL_HALF_WIDTH_MM = 105


def site_of(centre: Array, tissues: Tissues, thorax: Thorax) -> BodySite | None:
    """Return the site of a lesion that is or may be in the axilla, and None for any other."""
    side = np.sign(centre[0])
    shoulder = _shoulder(side, tissues, thorax)
    bulk = _bulk(shoulder, thorax)
    # The deep part lies within the line from the pectoral muscle to the shoulder's. Both stand
    # farther out towards its top. At its floor, the gland still lies on the front of the ribs.
    front = np.interp(bulk, (FLOOR_BULK, 0.14), (thorax.middle - _NODES_MM, thorax.front + 40))
    if (
        bulk > FLOOR_BULK
        and centre[1] > front
        and thorax.would_hold(centre, np.clip(bulk, 0.18, 0.35) * thorax.half_width, shoulder)
    ):
        return elsewhere("It lies deep in the axilla.")
    # A lesion, a vessel or the edge of the view can hide some of the muscles on one side.
    level = max(bulk, (bulk + shoulder_bulk(-side, tissues, thorax)) / 2)
    level *= (thorax.half_width / _half_width(tissues, thorax)) ** 2
    if level <= FLOOR_BULK:
        return None
    # At the axilla's floor, the tail reaches back nearly to the shoulder's muscles. Higher up, it
    # gives way, until the axilla begins at the pectoral muscle, and then wraps around its edge.
    floor = (shoulder[:, 1] - _NODES_MM).min(initial=thorax.middle)
    edge = _pectoral_edge(side, tissues, thorax)
    behind = centre[1] - np.interp(level, _LEVELS, (floor, edge, edge - _BORDER_MM))
    if behind < 0:
        return None
    # A large breast can fall to the side, and then lies farther out than the shoulder's muscles.
    beyond = abs(centre[0]) - np.abs(shoulder[:, 0]).max(initial=0)
    if behind < _BORDER_MM or beyond > _BORDER_MM:
        return BodySite(
            "undetermined",
            "It lies where the breast meets the axilla. The images cannot tell the two apart.",
        )
    return elsewhere("It lies in the axilla, behind the edge of the pectoral muscle.")


def shoulder_bulk(side: float, tissues: Tissues, thorax: Thorax) -> float:
    """Return the area of the muscles behind one axilla, in parts of the half width squared."""
    return _bulk(_shoulder(side, tissues, thorax), thorax)


def _half_width(tissues: Tissues, thorax: Thorax) -> float:
    """Return the half width, but at least a usual one if the view may cut off some of the lung."""
    sideways = thorax.midline.coordinates(np.argwhere(tissues.body))[:, 0]
    is_whole = min(-sideways.min(), sideways.max()) > thorax.half_width + _RIBS_MM
    return max(thorax.half_width, 0 if is_whole else _USUAL_HALF_WIDTH_MM)


def _bulk(points: Array, thorax: Thorax) -> float:
    return len(points) * PIXEL_MM**2 / thorax.half_width**2


def _shoulder(side: float, tissues: Tissues, thorax: Thorax) -> Array:
    """Return the points of the muscles that form the back of one axilla."""
    # Fat parts these muscles from a gland, and from those of an arm.
    parts, _ = ndimage.label(opened(tissues.soft))
    points = thorax.midline.coordinates(np.argwhere(parts))
    numbers, heights = parts[parts > 0], thorax.heights(points) / _half_width(tissues, thorax)
    at_back = (points[:, 1] > thorax.middle + 20) & (heights < 0.33)
    beside = (points[:, 0] * side > 0.9 * thorax.half_width) & (points[:, 1] > thorax.middle - 20)
    chosen = np.isin(numbers, numbers[at_back]) & beside & (heights > 0.19) & (heights < 0.7)
    return np.asarray(points[chosen])


def _pectoral_edge(side: float, tissues: Tissues, thorax: Thorax) -> float:
    """Return how far back the lateral edge of one pectoralis major lies.

    A thin muscle does not stand out from the ribs, and a gland can pass for a part of it. So the
    edge is believed only within a likely range.
    """
    muscle = opened(thorax.attached(tissues))
    points = thorax.midline.coordinates(np.argwhere(muscle))
    heights, sideways = thorax.heights(points), points[:, 0] * side
    in_wall = (heights > _RIBS_MM) & (heights < _THICKEST_WALL_MM)
    muscle[muscle] = kept = in_wall & (sideways > 0) & (points[:, 1] < thorax.middle)
    numbers = ndimage.label(muscle)[0][muscle]
    pectoral = points[kept][np.isin(numbers, numbers[sideways[kept] < 0.75 * thorax.half_width])]
    edge = pectoral[(pectoral[:, 0] * side).argmax(), 1] if len(pectoral) else thorax.front
    first, last = thorax.front + np.multiply(_PECTORAL_EDGE, thorax.half_width)
    return float(np.clip(edge, first, last))
