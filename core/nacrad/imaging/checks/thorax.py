"""The thorax of an axial section is the space inside the ribs, with the wall around it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from nacrad.arrays import Array
from nacrad.imaging.checks.midline import Midline, midline_of
from nacrad.imaging.checks.sections import PIXEL_MM, grown, opened, shrunk
from nacrad.imaging.checks.tissues import Tissues

_ANGLES = np.radians(np.arange(0, 360, 7.5))
_NORMALS = np.stack([np.sin(_ANGLES), -np.cos(_ANGLES)], axis=1)
_STERNUM_MM = 14
# The two halves of a chest may differ by this much.
_ASYMMETRY_MM = 8
# A thorax is about this deep, in parts of its half width.
_DEPTH = 1.4


@dataclass(frozen=True)
class Thorax:
    """A thorax is convex. It is measured in millimetres, in the coordinates of its midline."""

    midline: Midline
    half_width: float
    front: float  # the outer surface of the sternum
    shows_lung_bases: bool  # the lungs lie only at the back, behind the liver and the stomach
    limits: Array  # how far it reaches in each direction

    @classmethod
    def of(cls, tissues: Tissues) -> "Thorax":
        midline = midline_of(tissues)
        lung = midline.coordinates(np.argwhere(tissues.lung & ~shrunk(tissues.lung)))
        half_width, lung_front = float(np.abs(lung[:, 0]).max()), float(lung[:, 1].min())
        front = _sternum(tissues, midline, lung_front)
        shows_bases = lung_front - front > 0.55 * half_width
        # Heart, fluid or tumour may stand where lung would, so the other half is mirrored.
        limits = np.maximum(_limits(lung), _limits(lung * (-1, 1)) - _ASYMMETRY_MM)
        inner, back = front + _STERNUM_MM, float(lung[:, 1].max())
        oval = _NORMALS * (half_width - _ASYMMETRY_MM, (back - inner) / 2) + (0, (back + inner) / 2)
        limits = np.maximum(limits, _limits(oval))
        if shows_bases:
            bone = midline.coordinates(np.argwhere(tissues.bone & shrunk(tissues.body, 2)))
            ribs = bone[(np.abs(bone[:, 0]) < half_width + 45) & (bone[:, 1] > front - 10)]
            limits = np.maximum(limits, _limits(ribs) - _ASYMMETRY_MM)
        return cls(midline, half_width, front, shows_bases, limits)

    @property
    def middle(self) -> float:
        """Return how far back the middle of the flank is."""
        return self.front + _DEPTH / 2 * self.half_width

    def heights(self, points: Array) -> Array:
        """Return how far outside the thorax each point lies. Inside, the height is negative."""
        return np.asarray((points @ _NORMALS.T - self.limits).max(axis=-1))

    def outwards(self, point: Array) -> Array:
        """Return the direction in which the wall nearest to a point faces."""
        beyond = _NORMALS @ point - self.limits
        mean = np.exp((beyond - beyond.max()) / 2) @ _NORMALS
        return np.asarray(mean / max(np.linalg.norm(mean), 1e-9))

    def attached(self, tissues: Tissues) -> Array:
        """Return the soft tissue that is joined to the ribs, without strands and skin."""
        parts, _ = ndimage.label(opened(tissues.soft | grown(tissues.lung, 2)))
        return np.asarray(np.isin(parts, parts[tissues.lung]) & tissues.soft)


def _limits(points: Array) -> Array:
    return np.asarray((points @ _NORMALS.T).max(axis=0, initial=-np.inf))


def _sternum(tissues: Tissues, midline: Midline, lung_front: float) -> float:
    """Return how far back the first soft tissue under the skin of the midline lies."""
    depths = np.arange(lung_front - 220, lung_front, PIXEL_MM)
    points = np.stack(np.meshgrid([-9, -3, 3, 9], depths), axis=-1)
    # The table of a prone patient is not part of the body that holds the lungs.
    parts, _ = ndimage.label(opened(tissues.body, 2) | tissues.lung)
    trunk = shrunk(np.isin(parts, parts[tissues.lung]))
    hits = midline.sample(tissues.soft & trunk, points).mean(axis=1) > 0.6
    if not midline.is_measured or not hits.any():
        return lung_front - _STERNUM_MM
    return min(float(depths[hits.argmax()]), lung_front - _STERNUM_MM / 2)
