"""A lesion's outline is examined for slips. Small ones are mended, and the others are flaws."""

import math
from dataclasses import dataclass, replace

import numpy as np

from nacrad.arrays import Array
from nacrad.imaging.checks import masks
from nacrad.imaging.checks.other_tissue import OtherTissue, other_tissue
from nacrad.imaging.checks.padding import Padding
from nacrad.imaging.checks.specks import sorted_parts
from nacrad.imaging.checks.variations import more_even, rounder
from nacrad.imaging.geometry.limits import check_segment
from nacrad.imaging.geometry.masks import grown
from nacrad.imaging.geometry.volume import Grid, Image, Region
from nacrad.imaging.placement.placement import Placement
from nacrad.refusal import Refusal

# Padding may take this share of an outline.
_MOST_PADDING = 0.1
# A narrower lesion can really end within two or three slices.
_LARGE_MM = 16.0
# A slice is a ring if its hole has this share of the whole, and this area.
_RING_SHARE, _RING_MM2 = 0.35, 50.0


@dataclass(frozen=True)
class Examined:
    region: Region
    notes: tuple[str, ...] = ()  # each says in a sentence what was mended or noticed
    flaw: Refusal | None = None  # why the region can be measured, but must not be scored
    alternatives: tuple[Region, ...] = ()  # other ways in which it could have been mended


def examined(placement: Placement, *, may_be_in_breast: bool = False) -> Placement:
    """Return the placement with its lesion mended, and with what was found. A sound one stays.

    Fat and calcium are looked for only on CT, and only if the lesion may lie in a breast.
    """
    image, region = placement.image, placement.region
    padding = Padding.of(placement.slices[0]) if placement.slices else Padding()
    found = examined_region(image, region, padding)
    is_searched = may_be_in_breast and padding.modality == "CT" and not found.flaw
    tissue = other_tissue(image, found.region) if is_searched else OtherTissue()
    notes, flaw = found.notes + tissue.notes, found.flaw or tissue.flaw
    is_varied = placement.alternatives or tissue.alternatives
    if found.region is region and not (notes or flaw or is_varied):
        return placement
    later = found.alternatives
    if placement.alternatives and not later:
        later = rounder(found.region, image.grid)
    # The ways of filling a gap hold the same specks and padding as the region.
    earlier = (examined_region(image, other, padding).region for other in placement.alternatives)
    first, stop = (ends[0] - region.start[0] for ends in (found.region.start, found.region.stop))
    return replace(
        placement,
        region=found.region,
        slices=placement.slices[first:stop],
        notes=placement.notes + notes,
        flaw=placement.flaw or flaw,
        alternatives=(*earlier, *later, *tissue.alternatives),
    )


def examined_region(image: Image, region: Region, padding: Padding | None = None) -> Examined:
    """Examine a lesion's region, which may have a grid of its own."""
    grid = region.grid or image.grid
    check_segment(region.mask)
    parts = sorted_parts(image, region)
    if parts.flaw:
        return Examined(parts.region, parts.notes, parts.flaw)
    region, notes = parts.region, list(parts.notes)
    box = masks.widened(region, grid, (1, 2, 2))
    values = masks.values_in_box(image, box)
    padded = (padding or Padding()).find(image, box, values)
    mask, flaw = box.mask & ~padded, None
    if share := float(padded[box.mask].mean()):
        flaw = _mostly_padding(share) if share > _MOST_PADDING else None
        if not mask.any():
            return Examined(region, parts.notes, flaw)
        region = masks.cut(mask, box)
        notes.append(
            f"{_percent(share).capitalize()} of the outline lay outside the field of view, on "
            "padding, and was left out."
        )
    elif (grown(mask) & padded).any() or _reaches_end(region, grid, (1, 2)):
        notes.append("The lesion reaches the edge of the field of view, so a part may be missing.")
    if _reaches_end(region, grid, (0,)):
        notes.append("The lesion reaches the end of the series, so a part may be missing.")
    is_cut = len(notes) > len(parts.notes)
    flaw = flaw or _one_slice(region) or _unfinished(mask, values, grid)
    if not flaw and not parts.thresholded:
        flaw = _unfilled(mask, values, grid)
    del values  # They can take half a gigabyte.
    others = (*rounder(region, grid), more_even(image, region)) if is_cut and not flaw else ()
    return Examined(region, tuple(notes), flaw, others)


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "less than 1%"


def _reaches_end(region: Region, grid: Grid, axes: tuple[int, ...]) -> bool:
    return any(region.start[axis] == 0 or region.stop[axis] == grid.shape[axis] for axis in axes)


def _mostly_padding(share: float) -> Refusal:
    return Refusal(
        "outside-field-of-view",
        f"{share:.0%} of the outline lies outside the field of view, on padding.",
        "Outline the lesion on a reconstruction that shows all of it.",
    )


def _one_slice(region: Region) -> Refusal | None:
    if 1 not in region.mask.shape:
        return None
    return Refusal(
        "one-slice",
        "The lesion is outlined on one slice only.",
        "Outline it on every slice that shows it.",
    )


def _unfinished(mask: Array, values: Array, grid: Grid) -> Refusal | None:
    """Find an outline that is too flat for its width, or that stops where the lesion goes on."""
    areas = mask.sum(axis=(1, 2))
    planes = np.flatnonzero(areas)
    width = 2 * math.sqrt(areas.max() * grid.spacing[0] * grid.spacing[1] / math.pi)
    height = len(planes) * grid.spacing[2]
    ends = (planes[0], planes[0] - 1), (planes[-1], planes[-1] + 1)
    abrupt = [(end, beyond) for end, beyond in ends if areas[end] >= 0.9 * areas.max()]
    if width < _LARGE_MM:
        return None
    if height < width / 4 or (len(planes) <= 3 and height < width / (2 if abrupt else 3)):
        cause = f"The outline is {width:.0f} mm wide, but covers only {len(planes)} slices."
    elif any(_goes_on(mask, values, *end) for end in abrupt):
        cause = "The outline stops at its widest, and the lesion goes on in the next slice."
    else:
        return None
    return Refusal("unfinished-outline", cause, "Outline the lesion on every slice that shows it.")


def _goes_on(mask: Array, values: Array, end: int, beyond: int) -> bool:
    """Tell whether a lesion that stands out from its surroundings fills the slice beyond `end`."""
    if not 0 <= beyond < len(mask):
        return False
    low, high = np.percentile(values[mask], [2, 98])
    alike = (values >= low) & (values <= high)
    near = grown(mask)
    around = alike[grown(near) & ~near]
    return bool(alike[beyond][mask[end]].mean() > 0.75 and around.sum() < around.size / 2)


def _unfilled(mask: Array, values: Array, grid: Grid) -> Refusal | None:
    """Find slices with only a rim drawn. A centre of other tissue was left out on purpose."""
    holes = masks.holes(mask)
    empty, drawn = holes.sum(axis=(1, 2)), mask.sum(axis=(1, 2))
    least = np.maximum(_RING_SHARE * (empty + drawn), _RING_MM2 / math.prod(grid.spacing[:2]))
    rings = empty >= least
    if not rings.any():
        return None
    low, high = np.percentile(values[rings][mask[rings]], [5, 95])
    if not low <= np.median(values[rings][holes[rings]]) <= high:
        return None
    count = int(rings.sum())
    return Refusal(
        "unfilled-outline",
        f"On {count} slice{'s' * (count > 1)} the outline is a ring with nothing inside it.",
        "Fill the outline on every slice.",
    )
