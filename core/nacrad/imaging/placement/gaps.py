"""Where an outline skips a few slices, they are filled in from the slices on either side."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nacrad.arrays import Array
from nacrad.imaging.geometry.volume import Image, Region
from nacrad.refusal import Refusal

# One missing slice is always filled, and several if they are no thicker than this together.
_LONGEST_MM = 7.5
_SPECK_MM2 = 10.0
# A slice with no more than this, and a tenth of those around it, holds only stray marks.
_STRAY_MM2 = 100.0
# An outline that has shrunk to this share of its area is coming to its end.
_TAPERED = 0.75


@dataclass(frozen=True)
class Filled:
    region: Region
    notes: tuple[str, ...] = ()
    alternatives: tuple[Region, ...] = ()


class _Break(NamedTuple):
    """Slices without an outline lie between two runs of slices that have one."""

    before: range
    after: range
    box: tuple[slice, ...]  # the rows and columns around the faces
    faces: tuple[Array, Array]  # the pieces of outline that overlap across the break

    @property
    def missing(self) -> range:
        return range(self.before.stop, self.after.start)


def filled(image: Image, region: Region) -> Filled:
    """Fill the short gaps of an outline, and refuse one with a long gap.

    No pixel is read unless the outline breaks off and goes on again.
    """
    areas = np.array([np.count_nonzero(plane) for plane in region.mask])
    pixel = image.grid.spacing[0] * image.grid.spacing[1]
    pairs = itertools.pairwise(_runs(areas, pixel))
    breaks = [found for pair in pairs if (found := _break_between(region.mask, *pair))]
    # In an outline on every second slice, even a tiny end belongs to the lesion.
    solid = [found for found in breaks if not _ends_at_speck(found, areas, pixel)]
    usual = [len(found.missing) for found in solid]
    gaps = [
        found
        for found in breaks
        if (usual.count(len(found.missing)) >= 2 or not _ends_at_speck(found, areas, pixel))
        and not _leads_to_stray_contour(found, areas)
        and not _parts_two_things(image, region, found, areas)
    ]
    if not gaps:
        return Filled(region)
    span = gaps[-1].after.stop - gaps[0].before.start
    longest = max(len(gap.missing) for gap in gaps)
    if longest > 1 and (longest * image.grid.spacing[2] > _LONGEST_MM + 0.01 or longest > span / 2):
        raise Refusal(
            "sparse-outline",
            f"The outline skips {longest} slices in a row, which is too many to fill in.",
            "Outline every slice, or interpolate between them before exporting.",
        )
    count = sum(len(gap.missing) for gap in gaps)
    note = (
        f"The outline was missing on {count} slice{'s' * (count > 1)}, and was filled in from "
        "the slices on either side."
    )
    likely, *others = _fillings(image, region, gaps)
    return Filled(likely, (note,), tuple(others))


def _runs(areas: Array, pixel: float) -> list[range]:
    """Return the runs of slices that hold an outline."""
    around = np.minimum(np.maximum.accumulate(areas), np.maximum.accumulate(areas[::-1])[::-1])
    drawn = areas > np.minimum(around / 10, _STRAY_MM2 / pixel)
    edges = np.flatnonzero(np.diff(drawn, prepend=False, append=False))
    return [range(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


def _break_between(mask: Array, before: range, after: range) -> _Break | None:
    """Return the break between two runs, unless they miss each other or are joined."""
    planes = mask[before[-1]], mask[after[0]]
    common = planes[0] & planes[1]
    # A narrow waist covers much of what its two sides have in common, and stray marks do not.
    between = mask[before.stop : after.start]
    if not common.any() or min(plane[common].mean() for plane in between) > 0.1:
        return None
    # SciPy is slow to load, so it is imported on use.
    from scipy import ndimage

    labels = [ndimage.label(plane, np.ones((3, 3)))[0] for plane in planes]
    lower, upper = (np.isin(pieces, pieces[common]) for pieces in labels)
    both = Region.of((lower | upper)[None])
    box = tuple(slice(max(side.start - 2, 0), side.stop + 2) for side in both.box[1:])
    return _Break(before, after, box, (lower[box], upper[box]))


def _ends_at_speck(found: _Break, areas: Array, pixel: float) -> bool:
    """Tell whether one face is a speck, or both are crumbs of a much larger mask."""
    smaller, larger = sorted(int(face.sum()) for face in found.faces)
    tiny = smaller * pixel <= _SPECK_MM2 or smaller < 0.03 * larger
    return bool(tiny or larger < 0.1 * areas.max())


def _leads_to_stray_contour(found: _Break, areas: Array) -> bool:
    """Tell whether the outline tapers to an end, and only one slice, no smaller, lies beyond it."""
    sides = (
        (found.before, found.before[-1], found.after, found.faces),
        (found.after, found.after[0], found.before, found.faces[::-1]),
    )
    return any(
        len(beyond) == 1
        and beyond[0] in (0, len(areas) - 1)
        and areas[end] < _TAPERED * areas[run].max()
        and far.sum() >= near.sum()
        for run, end, beyond, (near, far) in sides
    )


def _parts_two_things(image: Image, region: Region, found: _Break, areas: Array) -> bool:
    """Tell whether the outline tapers from both sides, or the images show other tissue between."""
    single = len(found.before) == len(found.after) == 1
    # Two lone slices far apart are the ends of a lesion, whose values may say little of its middle.
    if single and len(found.missing) > 1:
        return False
    ends = (found.before, found.before[-1]), (found.after, found.after[0])
    if all(areas[end] < _TAPERED * areas[run].max() for run, end in ends):
        return True
    larger = max(found.before, found.after, key=lambda run: areas[run].sum())
    planes = np.flatnonzero(areas).tolist() if single else larger
    low, high = np.percentile(_drawn_values(image, region, planes, found.box), [1, 99])
    common = found.faces[0] & found.faces[1]
    between = np.array([_plane(image, region, z)[found.box][common] for z in found.missing])
    slack = (high - low) / 10
    return bool(((between < low - slack) | (between > high + slack)).mean() > 0.5)


def _plane(image: Image, region: Region, z: int) -> Array:
    return image.plane(region.start[0] + z)[region.box[1:]]


def _drawn_values(
    image: Image, region: Region, planes: Iterable[int], box: tuple[slice, ...]
) -> Array:
    found = [_plane(image, region, z)[box][region.mask[z][box]] for z in planes]
    return np.concatenate(found).astype(np.float64)


def _fillings(image: Image, region: Region, gaps: list[_Break]) -> list[Region]:
    """Return the region with its gaps filled: as is likeliest, narrowly and amply.

    The likeliest filling interpolates the distances to the two faces' edges. The narrow one is
    what the faces have in common. The ample one adds the pixels around the likeliest whose values
    are usual in the lesion. Near its edge, no filling takes in a value that is unlike
    all those that were outlined.
    """
    from scipy import ndimage

    spacing = image.grid.spacing[1::-1]

    def depth(face: Array) -> Array:
        padded = np.pad(face, 1)
        inside, outside = (ndimage.distance_transform_edt(m, spacing) for m in (padded, ~padded))
        return np.asarray(inside - outside)[1:-1, 1:-1]

    runs = {run: gap.box for gap in gaps for run in (gap.before, gap.after)}
    drawn = np.concatenate([_drawn_values(image, region, run, box) for run, box in runs.items()])
    low, *usual, high = np.percentile(drawn, [0, 5, 95, 100])
    masks = [region.mask.copy() for _ in range(3)]
    for gap in gaps:
        lower, upper = gap.faces
        below, above = depth(lower), depth(upper)
        narrow = lower & upper
        deep = ndimage.binary_erosion(narrow, iterations=3)
        for number, z in enumerate(gap.missing, 1):
            share = number / (len(gap.missing) + 1)
            likely = ((1 - share) * below + share * above).round(9) >= 0
            values = _plane(image, region, z)[gap.box]
            is_usual = (values >= usual[0]) & (values <= usual[1])
            ample = likely | (ndimage.binary_dilation(likely) & is_usual)
            excess = np.abs(values - (low + high) / 2) - (high - low) / 2
            allowed = deep | (excess <= np.where(narrow, (high - low) / 5, 0))
            for mask, filling in zip(masks, (likely, narrow, ample), strict=True):
                mask[z][gap.box] |= filling & allowed
    return [replace(region, mask=mask) for mask in masks]
