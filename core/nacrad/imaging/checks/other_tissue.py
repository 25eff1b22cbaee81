"""On CT, the outline of a breast lesion is searched for fat, and for calcium or metal.

SciPy is slow to load, so it is imported on use.
"""

from dataclasses import dataclass

import numpy as np

from nacrad.arrays import Array
from nacrad.imaging.checks import masks
from nacrad.imaging.geometry.limits import check_volume
from nacrad.imaging.geometry.masks import grown
from nacrad.imaging.geometry.volume import Grid, Image, Region
from nacrad.refusal import Refusal

# A voxel below the first is mostly fat, and one below the second is plain fat.
_FATTY_HU, _FAT_HU = -30, -50
# Fat this close to the lesion's tissue is its rim, or lies between its spicules.
_RIM_MM, _RIM_PIXELS = 2.0, 1.5
# The first is a share of any fat, and the others are shares of the fat beyond the rim.
_VARIED_SHARE, _NOTED_SHARE, _FLAWED_SHARE = 0.01, 0.01, 0.05
# A variation shifts the outline by at most this along the rows and along the columns.
_SHIFT_MM = 6.0
# Calcium lies above this, and so many standard deviations above the lesion's median.
_CALCIUM_HU, _CALCIUM_SD = 250, 5.5


@dataclass(frozen=True)
class OtherTissue:
    notes: tuple[str, ...] = ()
    flaw: Refusal | None = None
    alternatives: tuple[Region, ...] = ()  # the outline as it might be without that tissue


def other_tissue(image: Image, region: Region) -> OtherTissue:
    """Find what the outline holds besides tumour. The image is in Hounsfield units."""
    grid = region.grid or image.grid
    mask, values = region.mask, masks.values_in_box(image, region)
    fatty, calcium = mask & (values < _FATTY_HU), _calcium(mask, values)
    share, deep_share = (part[mask].mean() for part in (fatty, _deep_fat(mask, values, grid)))
    # In the outer two pixels, it is more likely a rib that the outline grazes.
    inside = calcium & masks.shrunk(masks.shrunk(mask))
    notes = [_calcium_note(values[calcium].max())] if inside.any() else []
    if deep_share >= (_NOTED_SHARE if _is_copied(mask) else _FLAWED_SHARE):
        return OtherTissue(tuple(notes), _too_much_fat(share))
    if deep_share >= _NOTED_SHARE:
        notes.append(
            f"{share:.0%} of the outline is fat, and some of it lies well beyond the lesion's "
            "edge. It was measured with the lesion."
        )
    soft = mask & ~grown(calcium)
    rest, others = soft & ~fatty, [(soft, region)] if calcium.any() else []
    if share >= _VARIED_SHARE and rest.any():
        usual = float(np.median(values[rest]))
        del values  # They can take half a gigabyte.
        shifted = _shifted_onto_tissue(image, region, usual)
        # The gland around a tumour is taken in with the fat, so the edge goes too.
        others += [(masks.shrunk(rest), region), (shifted.mask, shifted)]
    large = (masks.cut(new, box) for new, box in others if 4 * new.sum() >= mask.sum())
    return OtherTissue(tuple(notes), alternatives=tuple(large))


def _calcium_note(highest: float) -> str:
    return (
        f"The outline holds calcium or metal, of up to {highest:.0f} HU. It was measured with the "
        "lesion, and can change the features greatly."
    )


def _too_much_fat(share: float) -> Refusal:
    return Refusal(
        "fat-in-outline",
        f"{share:.0%} of the outline is fat, which is more than the edge of a tumour explains.",
        "Check that the outline lies on the tumour, and follow its edge on every slice.",
    )


def _calcium(mask: Array, values: Array) -> Array:
    """Return the voxels that are too dense for tissue, for noise and for this lesion."""
    tissue = values[mask & (values >= _FATTY_HU)]
    if not tissue.size:
        return np.zeros_like(mask)
    # The lower half gives the standard deviation, because calcium would widen the upper one.
    low, middle = np.percentile(tissue, [15.87, 50])
    return np.asarray(mask & (values > max(_CALCIUM_HU, middle + _CALCIUM_SD * (middle - low))))


def _is_copied(mask: Array) -> bool:
    """Tell whether one contour stands on all slices, and on more than a small lesion has."""
    return len(mask) > 3 and bool((mask == mask[0]).all())


def _deep_fat(mask: Array, values: Array, grid: Grid) -> Array:
    """Return the plain fat that partial volume and a slightly generous outline do not explain."""
    from scipy import ndimage

    fat: Array = mask & (values < _FAT_HU)
    if not fat.any():
        return fat
    tissue = mask & ~fat
    # Noise lifts single pixels of fat above the limit.
    tissue &= ndimage.uniform_filter(tissue, (1, 3, 3), output=float, mode="constant") > 0.3
    # An end slice may only graze the lesion, so the tissue of the next slice counts for it.
    if len(mask) > 1 and not _is_copied(mask):
        tissue[[0, -1]] |= tissue[[1, -2]]
    spacing = grid.spacing[1::-1]
    rim = max(_RIM_MM, _RIM_PIXELS * max(spacing))
    for plane, own in zip(fat, tissue, strict=True):
        if own.any():
            plane[ndimage.distance_transform_edt(~own, spacing) <= rim] = False
    return fat


def _shifted_onto_tissue(image: Image, region: Region, usual: float) -> Region:
    """Return the tissue under the outline, after a shift to where that is most like the lesion.

    The shift may be one slice up or down, but nothing beyond the outline's slices is taken in.
    """
    grid = region.grid or image.grid
    box = masks.widened(region, grid, (0, *(round(_SHIFT_MM / s) for s in grid.spacing[1::-1])))
    check_volume(box.mask.shape, 24, "Shifting the outline")
    values = masks.values_in_box(image, box)
    is_tissue = (values >= _FATTY_HU) & (values <= _CALCIUM_HU)
    # A vessel counts no more than the lesion, so that it does not draw the outline to itself.
    likeness = np.zeros((len(values) + 2, *values.shape[1:]))
    np.subtract(values.clip(max=usual, out=values), _FAT_HU, out=likeness[1:-1], where=is_tissue)
    del values
    sums = _sums_under(region.mask, likeness).round(3)
    corners, unshifted = np.argwhere(sums == sums.max()), np.subtract(region.start, box.start)
    corner = corners[np.abs(corners - (1, 0, 0) - unshifted).sum(axis=1).argmin()]
    shifted = np.zeros(likeness.shape, np.bool_)
    shifted[Region(tuple(corner.tolist()), region.mask).box] = region.mask
    return Region(box.start, shifted[1:-1] & is_tissue, box.grid)


def _sums_under(mask: Array, values: Array) -> Array:
    """Return the sum of the values under the mask, for each place of the mask within their box."""
    from scipy import fft

    places = np.subtract(values.shape, mask.shape) + 1
    size = [fft.next_fast_len(length, real=True) for length in values.shape[1:]]
    spectra = np.zeros((places[0], size[0], size[1] // 2 + 1), complex)
    for slab in Region((0, 0, 0), mask).slabs():
        own = fft.rfft2(slab.mask.astype(float), size).conj()
        under = fft.rfft2(values[slab.start[0] : slab.stop[0] + places[0] - 1], size)
        for z, spectrum in enumerate(spectra):
            spectrum += (under[z : z + len(own)] * own).sum(axis=0)
    return np.asarray(fft.irfft2(spectra, size)[:, : places[1], : places[2]])
