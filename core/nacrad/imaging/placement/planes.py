"""This module chooses the evenly spaced planes around a lesion, and the slices that fill them."""

import math
from dataclasses import dataclass

import numpy as np

from nacrad.arrays import Array
from nacrad.imaging.dicom.slices import Slice
from nacrad.imaging.geometry.volume import Margin
from nacrad.imaging.placement import spacing
from nacrad.imaging.placement.references import Listing
from nacrad.imaging.placement.stack import CONTEXT, Stack, check_alike, irregular, missing_slices
from nacrad.refusal import Incomplete, Refusal


@dataclass(frozen=True)
class EvenPlanes:
    slices: list[Slice]  # in order of position
    places: Array  # of each plane among the slices; a fraction lies between two of them
    step: float
    lesion: range  # the lesion's planes, each of which is a slice
    is_local: bool  # they do not depend on where the series ends
    step_changes: bool = False

    @classmethod
    def around(
        cls, lesion: range, stack: Stack, margin: Margin | None, listing: Listing
    ) -> "EvenPlanes":
        """Return the lesion's planes with a margin, or those of the whole series for None."""
        window = stack.window(lesion[0], lesion[-1], margin) if margin else None
        if window is None and listing.lacks_some and len(stack.segmentation.series_uids) < 2:
            raise missing_slices()
        is_local, window = window is not None, window or range(len(stack))
        slices = _slices(stack, window, lesion, listing)
        own = range(lesion.start - window.start, lesion.stop - window.start)
        # The same slices give the step whatever the margin, so no feature depends on it.
        measured = slices[own.start - CONTEXT.before : own.stop + CONTEXT.after]
        step = spacing.even_step(measured if is_local else slices, stack.normal)
        if step and spacing.even_step(slices, stack.normal):
            return cls(slices, np.arange(len(slices)), step, own, is_local)
        if listing.lacks_some or len(stack) == 1:
            raise missing_slices()
        return _at_the_lesions_step(lesion, stack, margin, listing)

    def nearest(self, plane: int) -> Slice:
        return self.slices[round(float(self.places[plane]))]


def _slices(stack: Stack, window: range, lesion: range, listing: Listing) -> list[Slice]:
    slices, listed = stack.slices(window, lesion), stack.segmentation.listed_uids
    # Another phase's image, which the SEG does not name, may stand where an absent one belongs.
    if listing.lacks_some and any(image.uid not in listed for image in slices):
        raise missing_slices()
    check_alike(slices)
    return slices


def _at_the_lesions_step(
    lesion: range, stack: Stack, margin: Margin | None, listing: Listing
) -> EvenPlanes:
    """Continue the lesion's own step into a margin whose slices have another."""
    step = _lesions_step(lesion, stack, listing)
    own = stack.heights[lesion.start : lesion.stop]
    room = own[0] - stack.heights[0], stack.heights[-1] - own[-1]
    before, after = (math.floor((side + spacing.ROUNDING_MM) / step) for side in room)
    is_local = False
    if margin:
        reach = math.floor((margin.millimetres + spacing.TOLERANCE_MM) / step)
        wanted = (
            reach + max(margin.before, CONTEXT.before),
            reach + max(margin.after, CONTEXT.after),
        )
        if is_local := wanted[0] <= before and wanted[1] <= after:
            before, after = wanted
    heights = np.concatenate(
        [own[0] + step * np.arange(-before, 0), own, own[-1] + step * np.arange(1, after + 1)]
    )
    nearest, misses = stack.locate(heights)
    between = np.interp(heights, stack.heights, np.arange(len(stack)))
    places = np.where(misses <= spacing.ROUNDING_MM, nearest, between)
    window = range(math.floor(places[0]), math.ceil(places[-1]) + 1)
    _check_none_lacks(stack, window if is_local else range(len(stack)), listing)
    slices = _slices(stack, window, lesion, listing)
    planes = range(before, before + len(lesion))
    return EvenPlanes(slices, places - window.start, step, planes, is_local, step_changes=True)


def _lesions_step(lesion: range, stack: Stack, listing: Listing) -> float:
    context = range(lesion.start - CONTEXT.before, lesion.stop + CONTEXT.after)
    for window in (context, lesion):
        if window.start >= 0 and window.stop <= len(stack) and len(window) > 1:
            step = spacing.even_step(stack.slices(window, lesion), stack.normal)
            if step:
                return step
    if len(lesion) == 1:
        return stack.step_at(lesion.start)
    _check_none_lacks(stack, lesion, listing)
    raise irregular(
        "are unevenly spaced within the lesion", Refusal if listing.has_all else Incomplete
    )


def _check_none_lacks(stack: Stack, window: range, listing: Listing) -> None:
    listed = stack.segmentation.listed_uids
    all_listed = listing.has_all and all(
        any(image.uid in listed for image in stack.candidates[n]) for n in window
    )
    thicknesses = np.array([max(s.thickness or 0 for s in found) for found in stack.candidates])
    if spacing.lacks_slices(stack.heights, thicknesses, window, all_listed):
        raise missing_slices()
