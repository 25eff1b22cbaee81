"""The parts of a segment are sorted into the lesion, specks, and other lesions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nacrad.imaging.checks import masks
from nacrad.imaging.geometry.volume import Grid, Image, Region
from nacrad.refusal import Refusal

# A satellite lies within this of the main part, and has at most this share of its volume.
_SATELLITE_MM, _SATELLITE_SHARE = 20.0, 0.25
# Parts this close are one lesion whatever their size, as when a vessel runs between them.
_TOUCHING_MM = 3.0
# These are balls of 5 mm and of 8 mm, and a dab of a 15 mm brush on a slice of 3 mm.
_NEAR_SPECK_MM3, _FAR_SPECK_MM3, _DAB_MM3 = 65.0, 270.0, 530.0
# A mask that a threshold made has at least so many parts within this of the main one.
_MANY_PARTS, _SCATTER_MM = 8, 30.0
_DIRECTIONS = (
    ("to the patient's right of", "to the patient's left of"),
    ("in front of", "behind"),
    ("below", "above"),
)


@dataclass(frozen=True)
class SortedParts:
    region: Region  # without the specks and the stray contours
    notes: tuple[str, ...] = ()
    flaw: Refusal | None = None
    thresholded: bool = False


def sorted_parts(image: Image, region: Region) -> SortedParts:
    """Leave out specks and stray contours, and find whether more than one lesion is left."""
    grid = region.grid or image.grid
    main, *others = masks.parts_of(region)
    if not others:
        return SortedParts(region)
    if strays := _stray_contours(image, main, others):
        left_out = set(map(id, strays))
        rest = [part for part in others if id(part) not in left_out]
        found = sorted_parts(image, masks.joined([main, *rest]))
        return replace(found, notes=_stray_notes(main, strays, grid) + found.notes)
    away = masks.distances(main, others, grid)
    low, high = np.percentile(masks.values_of(image, main), [0.5, 99.5])
    # Far parts are judged by their size alone, so their slices need not be decoded.
    alike = [
        distance <= _SCATTER_MM and low <= np.median(masks.values_of(image, part)) <= high
        for part, distance in zip(others, away, strict=True)
    ]
    thresholded = sum(alike) >= max(_MANY_PARTS, 2 / 3 * (away <= _SCATTER_MM).sum())
    kept, specks, lesions = [main], [], []
    largest_satellite = _SATELLITE_SHARE * main.mask.sum()
    for part, distance, is_alike in zip(others, away.tolist(), alike, strict=True):
        small = part.mask.sum() <= largest_satellite
        if thresholded and distance <= (_SCATTER_MM if small else _SATELLITE_MM / 2):
            kept.append(part)
        elif small and _is_speck(part, grid, is_alike and distance <= _SATELLITE_MM):
            specks.append((part, distance))
        else:
            kept.append(part)
            if distance > (_SATELLITE_MM if small else _TOUCHING_MM):
                lesions.append((part, distance))
    return SortedParts(
        masks.joined(kept) if specks else region,
        (_speck_note(main, specks, grid),) if specks else (),
        _several_lesions(main, lesions, grid) if lesions else None,
        bool(thresholded),
    )


def _volume(part: Region, grid: Grid) -> float:
    return float(part.mask.sum()) * math.prod(grid.spacing)


def _is_speck(part: Region, grid: Grid, could_be_satellite: bool) -> bool:
    if could_be_satellite:
        return _volume(part, grid) < _NEAR_SPECK_MM3
    return _volume(part, grid) < (_DAB_MM3 if 1 in part.mask.shape else _FAR_SPECK_MM3)


def _stray_contours(image: Image, main: Region, others: Sequence[Region]) -> list[Region]:
    """Return the parts that are wide contours on other tissue, straight above or below `main`."""
    widest = main.mask.sum(axis=(1, 2)).max()
    wide = [part for part in others if _lies_beyond(main, part) and 2 * part.mask.sum() >= widest]
    if len(main.mask) == 1 or not wide:
        return []
    low, high = np.percentile(masks.values_of(image, main), [25, 75])
    return [part for part in wide if not low <= np.median(masks.values_of(image, part)) <= high]


def _lies_beyond(main: Region, part: Region) -> bool:
    """Tell whether a part lies on one slice, straight above or below `main`."""
    if len(part.mask) > 1 or main.start[0] <= part.start[0] < main.stop[0]:
        return False
    centre = np.argwhere(part.mask).mean(axis=0) + part.start
    return all(main.start[axis] <= centre[axis] < main.stop[axis] for axis in (1, 2))


def _where(main: Region, parts: Sequence[tuple[Region, float]], grid: Grid) -> list[str]:
    """Say how far each part is from `main`, and in which direction."""
    ours, places = masks.points_of(main, grid).mean(axis=0), []
    for part, distance in parts:
        theirs = masks.points_of(part, grid).mean(axis=0)
        axis = int(np.abs(theirs - ours).argmax())
        places.append(f"{distance:.0f} mm {_DIRECTIONS[axis][int(theirs[axis] > ours[axis])]}")
    return places


def _speck_note(main: Region, specks: Sequence[tuple[Region, float]], grid: Grid) -> str:
    voxels = sum(int(part.mask.sum()) for part, _ in specks)
    size = f"{voxels} voxel{'s' * (voxels > 1)}"
    farthest = sorted(specks, key=lambda speck: -speck[1])[:3]
    places = [f"{place} the lesion" for place in _where(main, farthest, grid)]
    if len(specks) == 1:
        return f"1 speck of {size} was left out, {places[0]}."
    which = "They lie" if len(specks) == len(places) else "The farthest lie"
    listed = f"{', '.join(places[:-1])} and {places[-1]}"
    return f"{len(specks)} specks of {size} in all were left out. {which} {listed}."


def _stray_notes(main: Region, strays: Sequence[Region], grid: Grid) -> tuple[str, ...]:
    away = masks.distances(main, strays, grid).tolist()
    return tuple(
        f"A contour on one slice was left out. It lies on other tissue, {place} the lesion."
        for place in _where(main, list(zip(strays, away, strict=True)), grid)
    )


def _several_lesions(main: Region, lesions: Sequence[tuple[Region, float]], grid: Grid) -> Refusal:
    second, (place,) = lesions[0][0], _where(main, lesions[:1], grid)
    return Refusal(
        "several-lesions",
        f"The segment holds {len(lesions) + 1} separate lesions. One of "
        f"{_volume(second, grid) / 1000:.1f} cm3 lies {place} the "
        f"largest, of {_volume(main, grid) / 1000:.1f} cm3.",
        "Give each lesion a segment of its own, or erase what does not belong to the tumour.",
    )
