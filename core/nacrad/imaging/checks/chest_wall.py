"""The muscles of the chest wall and of the axilla part the breast from what lies beneath it."""

import numpy as np

from nacrad.arrays import Array
from nacrad.imaging.checks.sections import PIXEL_MM
from nacrad.imaging.checks.thorax import Thorax
from nacrad.imaging.checks.tissues import Tissues

_HEIGHTS = np.arange(0, 150, PIXEL_MM / 2)
# Ribs and muscle are at least and at most this thick. Whatever is thicker holds gland or implant.
_THINNEST_MM, _THICKEST_MM = 10, 42
# A tumour that invades the muscle still has this share outside it.
_LEAST_SHARE_OUTSIDE = 0.4
_LEAST_MOUND_MM = 15


def why_not_breast(lesion: Array, tissues: Tissues, thorax: Thorax) -> str | None:
    """Return why a lesion at the front of the chest is not in the breast, if there is a reason."""
    centre, muscle = lesion.mean(axis=0), thorax.attached(tissues)
    wall = _thickness(lesion, muscle, tissues, thorax)
    if np.mean(thorax.heights(lesion) > wall) < _LEAST_SHARE_OUTSIDE:
        return "It lies in or beneath the muscle of the chest wall."
    if _is_in_axilla(lesion, muscle, tissues, thorax):
        return "It lies deep in the axilla."
    if thorax.shows_lung_bases:
        mound = _skin(_ray(centre, thorax), tissues, thorax)
        middle = _skin(_ray(np.array([0, thorax.front]), thorax), tissues, thorax)
        if mound < middle + _LEAST_MOUND_MM:
            return "It lies in the wall of the belly, below the breasts."
    return None


def _ray(point: Array, thorax: Thorax) -> Array:
    """Return points that lead outwards from the ribs, through a point."""
    return np.asarray(point + np.outer(_HEIGHTS - thorax.heights(point), thorax.outwards(point)))


def _skin(ray: Array, tissues: Tissues, thorax: Thorax) -> float:
    """Return the height at which a ray leaves the body or the field of view."""
    inside = thorax.midline.sample(tissues.body, ray)
    return float(_HEIGHTS[-1 if inside.all() else inside.argmin()])


def _thickness(lesion: Array, muscle: Array, tissues: Tissues, thorax: Thorax) -> float:
    """Return the thickness of the wall under a lesion, as measured on both sides of it."""
    centre = lesion.mean(axis=0)
    outwards = thorax.outwards(centre)
    along, foot = outwards[::-1] * (1, -1), centre - outwards * (thorax.heights(centre) - 15)
    radius = np.abs((lesion - centre) @ along).max()
    sides = []
    for sign in (-1, 1):
        found = []
        for gap in (4, 9, 14):
            ray = _ray(foot + sign * (radius + gap) * along, thorax)
            surface = _HEIGHTS[thorax.midline.sample(muscle, ray)].max(initial=0)
            # Soft tissue that fills the space up to the skin is a dense gland.
            if surface <= min(_THICKEST_MM, 0.8 * _skin(ray, tissues, thorax)):
                found.append(surface)
        sides.append(np.median(found) if found else _THINNEST_MM)
    return max(float(np.mean(sides)), _THINNEST_MM)


def _is_in_axilla(lesion: Array, muscle: Array, tissues: Tissues, thorax: Thorax) -> bool:
    """Say whether a lesion lies in fat behind the pectoral muscle and before the shoulder's."""
    centre = lesion.mean(axis=0)
    if abs(centre[0]) < 0.8 * thorax.half_width or centre[1] < thorax.front + 30:
        return False
    steps = np.outer(np.arange(1, 20) * PIXEL_MM, (0, 1))
    forwards = np.array([centre[0], lesion[:, 1].min()]) - steps
    backwards = np.array([centre[0], lesion[:, 1].max()]) + steps
    before, behind = (thorax.midline.sample(tissues.soft, ray) for ray in (forwards, backwards))
    fat = sum(thorax.midline.sample(tissues.fat, ray[:8]).sum() for ray in (forwards, backwards))
    return bool(before.sum() >= 2 and behind.sum() >= 4 and fat >= 4)
