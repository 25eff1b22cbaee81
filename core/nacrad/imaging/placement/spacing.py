"""This module tells how slices are spaced: evenly, with a changing step, or with some missing."""

from collections.abc import Sequence

import numpy as np

from nacrad.arrays import Array
from nacrad.imaging.dicom.slices import Slice

# Scanners round positions, often to two decimals.
TOLERANCE_MM = 0.05
# Some round them to one decimal.
ROUNDING_MM = 0.1
_WIDEST_STEP_MM = 15


def coordinates(slices: Sequence[Slice], normal: Array) -> Array:
    """Return each slice's position along the rows, down the columns and along the normal."""
    return np.asarray(np.array([s.plane.position for s in slices]) @ _axes(slices, normal).T)


def _axes(slices: Sequence[Slice], normal: Array) -> Array:
    return np.vstack([slices[0].plane.axes[:2], normal])


def tolerances(slices: Sequence[Slice], normal: Array) -> Array:
    """Return by how much rounding can make two slices differ in each of their `coordinates`."""
    units = np.array([image.plane.position for image in slices]) / ROUNDING_MM
    rounded = (np.abs(units - units.round()) < 1e-3).all(axis=0) & (np.ptp(units, axis=0) > 0)
    found = np.abs(_axes(slices, normal)) @ rounded * ROUNDING_MM + 1e-4
    return np.asarray(found.clip(min=TOLERANCE_MM))


def _deviations(slices: Sequence[Slice], normal: Array) -> Array:
    """Return how far the slices stray from a straight, even stack in each coordinate."""
    found = coordinates(slices, normal)
    heights = found[:, 2]
    uneven = np.abs(heights - np.linspace(heights[0], heights[-1], len(heights))).max()
    return np.append(np.ptp(found[:, :2], axis=0), uneven)


def is_exact(slices: Sequence[Slice], normal: Array) -> bool:
    return bool(_deviations(slices, normal).max() <= TOLERANCE_MM)


def is_sheared(slices: Sequence[Slice], normal: Array) -> bool:
    return bool((_deviations(slices, normal) > tolerances(slices, normal))[:2].any())


def has_room_for_a_slice(gaps: Array) -> Array:
    return np.asarray(gaps > 1.75 * gaps.min())


def even_step(slices: Sequence[Slice], normal: Array) -> float | None:
    """Return the step between the slices, or None unless it is even to within their rounding."""
    thickness = max(slices[0].thickness or 0, 0)
    if len(slices) == 1:
        return thickness or None
    heights, uneven = coordinates(slices, normal)[:, 2], _deviations(slices, normal)[2]
    if has_room_for_a_slice(np.diff(heights)).any():
        return None
    if uneven <= TOLERANCE_MM:
        return float((heights[-1] - heights[0]) / (len(heights) - 1))
    if uneven > (tolerance := tolerances(slices, normal)[2]):
        return None
    # The thickness is seldom rounded, so it is the better figure wherever the positions allow it.
    numbers = np.arange(len(heights))
    if np.ptp(heights - numbers * thickness) <= tolerance:
        return thickness
    return float(np.polyfit(numbers, heights, 1)[0])


def lacks_slices(heights: Array, thicknesses: Array, window: range, all_listed: bool) -> bool:
    """Return whether a wide gap in the window is due to missing slices, and not to a new step.

    A new step repeats. Where it is a multiple of the finest step, as missing slices would make it,
    its slices must also be thicker, or it must go on with every slice listed by the segmentation.
    """
    gaps, inner = np.diff(heights), slice(window.start, window.stop - 1)
    if len(window) < 2:
        return True
    finest = gaps[inner].min()
    runs = np.cumsum(np.abs(np.diff(gaps, prepend=0)) > 1.1 * ROUNDING_MM)
    repeats, times = np.bincount(runs)[runs], (gaps / finest).round()
    is_multiple = np.abs(gaps - times * finest) <= times * 1.1 * ROUNDING_MM
    thinnest = thicknesses[window.start : window.stop].min()
    is_thicker = (np.maximum(thicknesses[1:], thicknesses[:-1]) > 1.5 * thinnest) & (thinnest > 0)
    is_shown = ~is_multiple | is_thicker | (all_listed & (repeats > 2))
    steps = np.pad(np.where((repeats > 1) & is_shown & (gaps <= _WIDEST_STEP_MM), gaps, 0), 1)
    # The gap where two steps meet can have any width between them.
    is_step = gaps <= np.max([steps[:-2], steps[1:-1], steps[2:]], axis=0)
    return bool((has_room_for_a_slice(gaps[inner]) & ~is_step[inner]).any())
