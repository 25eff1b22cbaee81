"""The spine shows which way a patient faces, whatever position was typed at the scanner."""

import numpy as np

from nacrad.imaging.checks.body.midline import Midline
from nacrad.imaging.checks.body.sections import shrunk
from nacrad.imaging.checks.body.tissues import Tissues, area

# The arch of a vertebra has more bone than this, and the sternum has less.
_VERTEBRA_CM2 = 2.8
# The muscles of the back keep the lungs at least this deep, and the sternum does not.
_BACK_MM = 17


def is_in_front(tissues: Tissues, midline: Midline) -> bool:
    """Say whether the spine lies at the front. Front, back and both halves must be in view."""
    trunk, bone, lung = (
        midline.coordinates(np.argwhere(mask))
        for mask in (tissues.soft & shrunk(tissues.body, 2), tissues.bone, tissues.lung)
    )
    depths, bones = (part[np.abs(part[:, 0]) < 20, 1] for part in (trunk, bone))
    if not midline.is_measured or not len(depths):
        return False
    front, back = np.percentile(depths, [0.5, 99.5])
    ends = [(0, front - 9), (0, back + 9), *((x, (front + back) / 2) for x in (-70, 70))]
    if not midline.sample(tissues.seen, np.array(ends)).all():
        return False
    quarter = (back - front) / 4
    ahead, behind = area(bones < front + quarter), area(bones > back - quarter)
    front_wall, back_wall = lung[:, 1].min() - front, back - lung[:, 1].max()
    if ahead < _VERTEBRA_CM2:
        return False
    if behind < min(_VERTEBRA_CM2, ahead / 2):
        return bool(front_wall > 0.7 * _BACK_MM)
    # An enhanced heart is as dense as bone. It leaves less lung in its half than the spine does.
    in_front_half = lung[np.abs(lung[:, 0]) < 60, 1] < front + 2 * quarter
    has_room = area(in_front_half) > 0.8 * area(~in_front_half)
    return bool(has_room and back_wall < _BACK_MM < front_wall and front_wall > 1.5 * back_wall)
