"""The midline of a chest is the line about which its tissues are most nearly mirrored."""

from dataclasses import dataclass

import numpy as np

from nacrad.arrays import Array
from nacrad.imaging.checks.body.sections import PIXEL_MM
from nacrad.imaging.checks.body.tissues import Tissues

_STEP = 2  # pixels
_ROLLS = np.radians(np.arange(-28, 29, 4))
_AIR, _LUNG, _FAT, _SOFT, _BONE = _KINDS = np.arange(1, 6)
# Each pair of mirrored pixels adds this much. Heart or fluid may well stand opposite lung.
_AGREEMENT = np.array(
    [
        [0.0, -2.0, -1.0, -2.0, -2.0],
        [-2.0, 1.0, -1.0, -0.1, -0.5],
        [-1.0, -1.0, 0.7, -0.2, -1.0],
        [-2.0, -0.1, -0.2, 0.6, 0.0],
        [-2.0, -0.5, -1.0, 0.0, 2.5],
    ],
    np.float32,
)
_LUNG_TO_MIDLINE_MM = 5
# The lungs reach this far sideways at their apices, and at the level of the breasts.
_NARROWEST_MM, _LEAST_HALF_WIDTH_MM = 55, 82


@dataclass(frozen=True)
class Midline:
    """A midline gives coordinates in millimetres: towards the patient's left, and backwards."""

    point: Array  # the row and column of a point on it
    roll: float
    is_measured: bool  # rather than estimated from one lung
    shows_side: bool

    @property
    def axes(self) -> Array:
        sine, cosine = np.sin(self.roll), np.cos(self.roll)
        return np.array([[sine, cosine], [cosine, -sine]])

    def coordinates(self, pixels: Array) -> Array:
        return np.asarray((pixels - self.point) @ self.axes.T * PIXEL_MM)

    def sample(self, image: Array, points: Array) -> Array:
        """Return the image's pixels at the coordinates, and zero beyond its edges."""
        pixels = np.rint(points @ self.axes / PIXEL_MM + self.point + 1).astype(int)
        rows = pixels[..., 0].clip(0, image.shape[0] + 1)
        columns = pixels[..., 1].clip(0, image.shape[1] + 1)
        return np.asarray(np.pad(image, 1)[rows, columns])


def midline_of(tissues: Tissues) -> Midline:
    """Return the line of symmetry, or else the inner edge of the only lung in view."""
    right, left = _flanks_in_view(tissues)
    found = _by_symmetry(tissues)
    if found and right != left:
        # A view of one breast is symmetric too, but about a line that is too near the flank.
        sideways = found.coordinates(np.argwhere(tissues.lung))[:, 0] * (1 if left else -1)
        found = found if sideways.max() > _LEAST_HALF_WIDTH_MM else None
    return found or _beside_lung(tissues, right, left)


def _by_symmetry(tissues: Tissues) -> Midline | None:
    masks = [tissues.bone, tissues.soft, tissues.lung, tissues.body, tissues.air]
    kinds = np.select(masks, [_BONE, _SOFT, _LUNG, _FAT, _AIR]).astype(np.uint8)
    body = np.argwhere(tissues.body)
    centre = (body.min(axis=0) + body.max(axis=0)) / 2
    reach = int(np.linalg.norm(body - centre, axis=1).max() / _STEP) + 1
    steps = np.arange(-reach, reach + 1) * _STEP * PIXEL_MM
    points = np.stack(np.meshgrid(steps, steps), axis=-1)
    # Columns i and j mirror each other about the line at (i + j) / 2.
    lines = np.add.outer(np.arange(len(steps)), np.arange(len(steps))).ravel()
    best, found = 0.0, None
    for roll in _ROLLS:
        frame = Midline(centre, roll, is_measured=True, shows_side=True)
        turned = frame.sample(kinds, points)
        planes = (turned == _KINDS[:, None, None]).astype(np.float32)
        weighted = _AGREEMENT @ planes.reshape(len(_KINDS), -1)
        pairs = planes.reshape(-1, len(steps)).T @ weighted.reshape(-1, len(steps))
        scores = np.bincount(lines, pairs.ravel()) * _possible(planes.sum(axis=1))
        # Most patients lie straight, and that decides where little is in view.
        scores *= np.cos(roll)
        if scores.max() > best:
            best, offset = scores.max(), (scores.argmax() / 2 - reach) * _STEP
            found = Midline(centre + offset * frame.axes[0], roll, True, True)
    return found


def _possible(counts: Array) -> Array:
    """Say of each line whether it could be the midline, from the tissues in each column.

    A midline runs through little lung, is far from a lung's outer edge, and has a good part of the
    body on each side.
    """
    body, lung = counts[_LUNG - 1 :].sum(axis=0), counts[_LUNG - 1]
    before = (np.cumsum(body) - body / 2) / max(body.sum(), 1)
    lung_before = np.cumsum(lung) / max(lung.sum(), 1)
    # With lung on one side alone, only a view of the whole body can show that it is the middle.
    least = np.where(np.minimum(lung_before, 1 - lung_before) > 0.03, 0.12, 0.33)
    columns = np.arange(len(lung))
    farthest = np.abs(columns[:, None] - columns[lung > 0]).max(axis=1, initial=0)
    possible = (
        (lung <= 0.45 * lung.max())
        & (lung < 0.3 * body)
        & (farthest * _STEP * PIXEL_MM > _NARROWEST_MM)
        & (np.minimum(before, 1 - before) > least)
        & (body > 0.3 * body.max())
    )
    return np.asarray(np.repeat(possible, 2)[:-1])


def _flanks_in_view(tissues: Tissues) -> tuple[bool, bool]:
    """Say for the right and for the left whether the skin beside the lung is in view."""
    rows = tissues.lung.any(axis=1)
    body, air = tissues.body[rows], np.pad(tissues.air[rows], ((0, 0), (3, 3)))
    first, last = body.argmax(axis=1), body.shape[1] - 1 - body[:, ::-1].argmax(axis=1)
    each = np.arange(len(body))
    return bool(air[each, first + 1].mean() > 0.3), bool(air[each, last + 5].mean() > 0.3)


def _beside_lung(tissues: Tissues, right: bool, left: bool) -> Midline:
    lung = np.argwhere(tissues.lung)
    first, last = lung[:, 1].min(), lung[:, 1].max()
    # The flank has more fat beside the lung than the mediastinum has.
    fat = tissues.fat.sum(axis=0)
    is_left = bool(fat[last - 3 :].sum() > fat[: first + 4].sum())
    margin = _LUNG_TO_MIDLINE_MM / PIXEL_MM
    column = first - margin if is_left else last + margin
    skin_agrees = (right, left) == (not is_left, is_left)
    return Midline(np.array([lung[:, 0].mean(), column]), 0.0, False, shows_side=skin_agrees)
