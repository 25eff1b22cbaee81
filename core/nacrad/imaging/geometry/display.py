"""These rules say how a slice is shown to a person."""

import numpy as np

from nacrad.arrays import Array

_SOFT_TISSUE_HU, _LUNG_HU = (-160, 240), (-1100, 300)


def for_display(orientation: str) -> tuple[int, int, str, str]:
    """Return the steps along x and y that show a slice as radiologists read it.

    They are followed by the letters of the patient's sides that are then on the left and on top.
    """
    steps = (-1 if orientation[0] in "RA" else 1), (-1 if orientation[1] in "AS" else 1)
    opposite = dict(zip("LPSRAI", "RAILPS", strict=True))
    left, top = (
        opposite[side] if step > 0 else side for side, step in zip(orientation, steps, strict=False)
    )
    return *steps, left, top


def grey_window(near_lesion: Array, is_ct: bool) -> tuple[float, float]:
    low, middle, high = np.nanpercentile(near_lesion, [1, 50, 99])
    if is_ct:
        return _LUNG_HU if middle < -400 else _SOFT_TISSUE_HU
    return low, max(high, low + 1)


def scale_bar_centimetres(view_mm: float) -> int:
    return next((n for n in (10, 5, 2) if 10 * n < 0.3 * view_mm), 1)
