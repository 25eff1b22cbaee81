"""The thorax of an axial section is the space inside the ribs, with the wall around it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from nacrad.arrays import Array
from nacrad.imaging.checks.body.midline import Midline, midline_of
from nacrad.imaging.checks.body.sections import PIXEL_MM, opened, shrunk
from nacrad.imaging.checks.body.tissues import Tissues
from nacrad.imaging.geometry.masks import grown

_ANGLES = np.radians(np.arange(0, 360, 7.5))
_NORMALS = np.stack([np.sin(_ANGLES), -np.cos(_ANGLES)], axis=1)
_STERNUM_MM = 14
# The two halves of a chest may differ by this much.
_ASYMMETRY_MM = 8
_RIB_MM = 8
_MOST_FAT_MM = 45  # over the sternum


@dataclass(frozen=True)
class Thorax:
    """A thorax is convex. It is measured in millimetres, in the coordinates of its midline."""

    midline: Midline
    half_width: float
    front: float  # the outer surface of the sternum
    middle: float  # how far back the middle of the flank is
    shows_lung_bases: bool  # the lungs lie only at the back, behind the liver and the stomach
    limits: Array  # how far it reaches in each direction

    @classmethod
    def of(cls, tissues: Tissues) -> "Thorax":
        midline = midline_of(tissues)
        lung = midline.coordinates(np.argwhere(tissues.lung & ~shrunk(tissues.lung)))
        half_width, lung_front = float(np.abs(lung[:, 0]).max()), float(lung[:, 1].min())
        front = _sternum(tissues, midline, lung_front)
        inner, back = front + _STERNUM_MM, float(lung[:, 1].max())
        shows_bases = midline.is_measured and _lacks_lung(tissues, midline, inner, half_width)
        # Heart, fluid or tumour may stand where lung would. So the thorax also holds the lungs'
        # mirror image, and an oval behind the sternum, which is more square at the lower ribs.
        limits = np.maximum(_limits(lung), _limits(lung * (-1, 1)) - _ASYMMETRY_MM)
        back = max(back, inner + half_width)
        shape = np.sign(_NORMALS) * np.abs(_NORMALS) ** (0.65 if shows_bases else 0.9)
        oval = shape * (half_width - _ASYMMETRY_MM, (back - inner) / 2) + (0, (back + inner) / 2)
        limits = np.maximum(limits, _limits(oval))
        if shows_bases:
            bone = midline.coordinates(np.argwhere(tissues.bone & shrunk(tissues.body, 2)))
            ribs = bone[(np.abs(bone[:, 0]) < half_width + 45) & (bone[:, 1] > front - 10)]
            limits = np.maximum(limits, _limits(ribs) - _RIB_MM)
        middle = front + np.clip((back - front) / 2, 0.7 * half_width, 0.9 * half_width)
        return cls(midline, half_width, front, float(middle), shows_bases, limits)

    def heights(self, points: Array) -> Array:
        """Return how far outside the thorax each point lies. Inside, the height is negative."""
        return np.asarray((points @ _NORMALS.T - self.limits).max(axis=-1))

    def outwards(self, point: Array) -> Array:
        """Return the direction in which the wall nearest to a point faces."""
        beyond = _NORMALS @ point - self.limits
        mean = np.exp((beyond - beyond.max()) / 2) @ _NORMALS
        return np.asarray(mean / max(np.linalg.norm(mean), 1e-9))

    def would_hold(self, point: Array, wall: float, others: Array) -> bool:
        """Say whether a band around the thorax, its wall and the other points encloses a point."""
        return bool((_NORMALS @ point < np.maximum(self.limits + wall, _limits(others))).all())

    def attached(self, tissues: Tissues) -> Array:
        """Return the soft tissue that is joined to the ribs, without the skin."""
        soft = tissues.soft & shrunk(tissues.body, 2)
        parts, _ = ndimage.label(soft | grown(tissues.lung, 3), np.ones((3, 3)))
        return np.asarray(np.isin(parts, parts[tissues.lung]) & soft)


def _limits(points: Array) -> Array:
    return np.asarray((points @ _NORMALS.T).max(axis=0, initial=-np.inf))


def _lacks_lung(tissues: Tissues, midline: Midline, inner: float, half_width: float) -> bool:
    """Say whether there is next to no lung in the front of the thorax."""
    lung = midline.coordinates(np.argwhere(tissues.lung))
    in_front = np.count_nonzero(lung[:, 1] < inner + 0.55 * half_width) * PIXEL_MM**2
    return bool(in_front < 0.08 * half_width**2)


def _sternum(tissues: Tissues, midline: Midline, lung_front: float) -> float:
    """Return how far back the first soft tissue under the skin of the midline lies."""
    depths = np.arange(lung_front - 220, lung_front, PIXEL_MM)
    points = np.stack(np.meshgrid(np.arange(-21, 22, 6), depths), axis=-1)
    # The table of a prone patient is not part of the body that holds the lungs.
    parts, _ = ndimage.label(opened(tissues.body, 2) | tissues.lung)
    trunk = shrunk(np.isin(parts, parts[tissues.lung]))
    inside = midline.sample(trunk, points).mean(axis=1) > 0.6
    if not midline.is_measured or not inside.any():
        return lung_front - _STERNUM_MM
    soft = midline.sample(tissues.soft & shrunk(trunk), points).mean(axis=1) > 0.3
    deepest = min(depths[inside.argmax()] + _MOST_FAT_MM, lung_front - _STERNUM_MM / 2)
    return float(depths[soft].min(initial=deepest))
