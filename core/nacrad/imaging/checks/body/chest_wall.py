"""The muscles of the chest wall part the breast from what lies beneath it."""

import numpy as np

from nacrad.arrays import Array
from nacrad.imaging.checks.body import axilla
from nacrad.imaging.checks.body.sections import PIXEL_MM
from nacrad.imaging.checks.body.thorax import Thorax
from nacrad.imaging.checks.body.tissues import Tissues

_HEIGHTS = np.arange(0, 150, PIXEL_MM / 2)
# Ribs and muscle are at least and at most this thick. Whatever is thicker holds gland or implant.
_THINNEST_MM, _THICKEST_MM = 10, 42
# A tumour that invades the muscle still has this share outside it.
_LEAST_SHARE_OUTSIDE = 0.4
_LEAST_MOUND_MM = 15


def why_not_breast(lesion: Array, tissues: Tissues, thorax: Thorax) -> str | None:
    """Return why a lesion at the front of the chest is not in the breast, if there is a reason."""
    centre, muscle = lesion.mean(axis=0), thorax.attached(tissues)
    at_axilla = axilla.shoulder_bulk(np.sign(centre[0]), tissues, thorax) > axilla.FLOOR_BULK
    # Gland is as dense as muscle, so the wall is believed only up to a likely thickness. Below the
    # axilla, it grows thinner from the sternum to the flank.
    sideways = min(abs(centre[0]) / thorax.half_width, 1)
    likely = _beside_sternum(muscle, thorax) * (1.5 if at_axilla else 1.1 - 0.4 * sideways**2)
    wall = max(min(_thickness(lesion, muscle, tissues, thorax), likely), _THINNEST_MM)
    wall = max(wall, _ribs_without_lung(centre, muscle, tissues, thorax))
    if np.mean(thorax.heights(lesion) > wall) < _LEAST_SHARE_OUTSIDE:
        return "It lies in or beneath the muscle of the chest wall."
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


def _surface(ray: Array, muscle: Array, thorax: Thorax) -> float:
    return float(_HEIGHTS[thorax.midline.sample(muscle, ray)].max(initial=0))


def _thickness(lesion: Array, muscle: Array, tissues: Tissues, thorax: Thorax) -> float:
    """Return the thickness of the wall under a lesion, as measured on both sides of it."""
    centre = lesion.mean(axis=0)
    outwards = thorax.outwards(centre)
    along, foot = outwards[::-1] * (1, -1), centre - outwards * (thorax.heights(centre) - 15)
    radius = np.abs((lesion - centre) @ along).max()
    sides = []
    for sign in (-1, 1):
        rays = [_ray(foot + sign * (radius + gap) * along, thorax) for gap in (4, 9, 14)]
        found = [(_surface(ray, muscle, thorax), _skin(ray, tissues, thorax)) for ray in rays]
        # Soft tissue that fills the space up to the skin is a dense gland.
        walls = [wall for wall, skin in found if wall <= min(_THICKEST_MM, skin - 9)]
        sides.append(np.median(walls) if walls else _THINNEST_MM)
    return float(np.mean(sides))


def _beside_sternum(muscle: Array, thorax: Thorax) -> float:
    """Return the thickness of the wall beside the sternum, where no gland lies on it."""
    sides = [
        np.median([_surface(_ray(np.array([x, thorax.front]), thorax), muscle, thorax) for x in xs])
        for xs in ((-22, -28, -34), (22, 28, 34))
    ]
    return float(min((side for side in sides if side), default=2 * _THINNEST_MM))


def _ribs_without_lung(centre: Array, muscle: Array, tissues: Tissues, thorax: Thorax) -> float:
    """Return the height of the nearest ribs, if no lung lies under them to show where they are."""
    foot = _ray(centre, thorax)[0]
    lung, bone = (
        thorax.midline.coordinates(np.argwhere(mask))
        for mask in (tissues.lung, tissues.bone & muscle)
    )
    heights = thorax.heights(bone[np.linalg.norm(bone - foot, axis=1) < _THICKEST_MM])
    heights = heights[(heights > 0) & (heights < 30)]
    if len(heights) < 5 or np.linalg.norm(lung - foot, axis=1).min() < 20:
        return 0
    return float(np.percentile(heights, 80)) + PIXEL_MM
