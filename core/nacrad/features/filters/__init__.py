"""Filters derive images from the original. They are computed only at a region's voxels."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from nacrad.arrays import Array
from nacrad.features.filters import gabor, wavelet
from nacrad.features.parameters.parameters import DerivedImage
from nacrad.imaging.geometry.limits import check_volume
from nacrad.imaging.geometry.volume import Image, Margin, Region

# The recursive Gaussian's weight falls below rounding error within this many sigma.
_LOG_REACH = 26
# ITK's filters take this much for each voxel, beside their input.
_ITK_BYTES = 16


def _square_root(x: Array, peak: float) -> Array:
    return np.asarray(np.sign(x) * np.sqrt(np.abs(x) * peak))


def _logarithm(x: Array, peak: float) -> Array:
    return np.asarray(np.sign(x) * np.log(np.abs(x) + 1) * (peak / np.log(peak + 1)))


# Each is scaled by the largest magnitude in the whole image, so as to keep its range.
_POINTWISE: dict[str, Callable[[Array, float], Array]] = {
    "Square": lambda x, peak: (1 / np.sqrt(peak) * x) ** 2,
    "SquareRoot": _square_root,
    "Logarithm": _logarithm,
    "Exponential": lambda x, peak: np.exp(np.log(peak) / peak * x),
}


def margin(derived: DerivedImage) -> Margin | None:
    """Return the margin that a derived image depends on, or None if it needs the whole volume."""
    if derived.type == "Wavelet":
        return wavelet.margin(derived)
    if derived.type == "Gradient":
        return Margin(1, 1)
    # The Gabor filter stays within each slice.
    return Margin(0, 0) if derived.type in ("Original", "Gabor") else None


def readers(
    image: Image, region: Region, wanted: Sequence[DerivedImage], *, lazily: bool = False
) -> dict[str, Callable[[], Array]]:
    """Return, by name, a function that gives each image's values.

    The slices are decoded now, so threads may call the functions. With `lazily` only one thread
    may, and no filter's values are kept. As in pyradiomics, there is no LoG of a volume that is too
    small for its sigma.
    """
    original = functools.cache(lambda: image.take(region.indices())[region.mask])
    peak = functools.cache(lambda: _largest_magnitude(image))

    def values(derived: DerivedImage) -> Array:
        if derived.type in _POINTWISE:
            with np.errstate(all="ignore"):
                return _POINTWISE[derived.type](original().astype(np.float64), peak())
        if derived.type == "Gabor":
            return gabor.magnitudes(image, region, derived)
        return original() if derived.type == "Original" else _itk_filtered(image, region, derived)

    bands = [derived for derived in wanted if derived.type == "Wavelet"]
    sub_band = wavelet.sub_bands(image, region, bands) if bands else None
    found: dict[str, Callable[[], Array]] = {}
    for derived in wanted:
        if sub_band and derived.type == "Wavelet":
            found[derived.name] = functools.partial(sub_band, derived)
        elif derived.type != "LoG" or _fits_log(image, derived):
            read = functools.partial(values, derived)
            found[derived.name] = read if lazily else read().view
    return found


def _largest_magnitude(image: Image) -> float:
    planes = map(image.plane, range(image.grid.shape[0]))
    return float(np.max([(-float(plane.min()), float(plane.max())) for plane in planes]))


def _fits_log(image: Image, derived: DerivedImage) -> bool:
    axes = list(zip(image.grid.shape, image.grid.spacing[::-1], strict=True))
    least = (
        (size, max(4, math.ceil(derived.sigma / step) + 1))
        for size, step in axes[derived.settings.planar :]
    )
    return all(size >= needed for size, needed in least)


def _itk_filtered(image: Image, region: Region, derived: DerivedImage) -> Array:
    # SimpleITK is slow to load, so it is imported on use.
    import SimpleITK as sitk

    from nacrad.imaging.geometry.itk import to_itk

    is_log, spacing = derived.type == "LoG", image.grid.spacing[::-1]
    reach = [math.ceil(_LOG_REACH * derived.sigma / step) + 3 if is_log else 1 for step in spacing]
    near, inner = image.around(region, reach)
    check_volume(near.grid.shape, image.dtype.itemsize + _ITK_BYTES, f"The {derived.type} filter")
    source = to_itk(near.voxels(), near.grid)
    source = source[:, :, 0] if derived.settings.planar else source
    if is_log:
        filtered = sitk.LaplacianRecursiveGaussian(source, derived.sigma, True)
    else:
        filtered = sitk.GradientMagnitude(source, derived.settings.gradient_use_spacing)
    values = sitk.GetArrayViewFromImage(filtered).reshape(near.grid.shape)
    return np.asarray(values[inner.box][inner.mask])
