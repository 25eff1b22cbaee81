"""Resampling onto pyradiomics' grid: aligned to the image's corner, and cut to the region."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from nacrad.features.parameters import Settings
from nacrad.imaging.itk import to_itk
from nacrad.imaging.volume import Array, Grid, Image, Region
from nacrad.refusal import Refusal

MAX_VOXELS = 200_000_000
# A voxel's weight in a cubic B-spline falls by 0.268 a step: beyond this, below rounding error.
_SPLINE_REACH = 26
_TIE = 1e-8

_Take = Callable[[Sequence[Array]], Array]


def resample(image: Image, region: Region, settings: Settings) -> tuple[Image, Region]:
    """The image is interpolated only if its voxels are asked for; shape features never do."""
    grid = image.grid
    old = np.array(grid.spacing[::-1])
    wanted = np.array(settings.resampled_pixel_spacing)[::-1]
    # An axis along which the region is one voxel thick keeps its spacing.
    new = np.where((wanted == 0) | (np.array(region.mask.shape) == 1), old, wanted)
    if np.allclose(old, new):
        return _cropped(image, region, settings.pad_distance)

    ratio, pad = old / new, settings.pad_distance
    first = np.floor((np.array(region.start) - 0.5) * ratio - pad).clip(min=0)
    last = np.ceil((np.array(region.stop) - 0.5) * ratio + pad)
    shape = last.clip(max=np.ceil(np.array(grid.shape) * ratio) - 1) - first + 1
    if shape.prod() > MAX_VOXELS:
        raise Refusal(
            "too-large",
            f"Resampled, the lesion's box would have more than {MAX_VOXELS:,} voxels.",
            "Choose a larger resampledPixelSpacing.",
        )
    corner = 0.5 * (new - old) / old + first / ratio
    target = Grid(
        tuple(shape.astype(int).tolist()),
        tuple(new[::-1].tolist()),
        _position(grid, corner),
        grid.direction,
    )
    # Where the new voxels lie along each axis, in old indices.
    samples = [at + np.arange(n) / r for at, n, r in zip(corner, shape, ratio, strict=True)]

    mask = _sample(_mask_reader(region), grid, target, samples, "sitkNearestNeighbor") > 0
    if not mask.any():
        raise Refusal(
            "lesion-too-small",
            "No voxel of the lesion is left after resampling.",
            "Choose a smaller resampledPixelSpacing.",
        )

    @functools.cache
    def voxels() -> Array:
        return _sample(image.take, grid, target, samples, settings.interpolator)

    return Image(target, image.dtype, lambda z: voxels()[z]), Region.of(mask)


def _sample(take: _Take, grid: Grid, target: Grid, samples: list[Array], method: str) -> Array:
    """Interpolates from a window around the samples if that is sure to equal the whole volume.

    Cutting a window changes the rounding of coordinates. That matters only where a sample lies
    halfway between two voxels, or its value is all but a whole number and will be truncated.
    """
    nearest = method == "sitkNearestNeighbor"
    reach = _SPLINE_REACH if method == "sitkBSpline" else 1
    whole = [np.arange(size) for size in grid.shape]
    window = [
        axis[max(int(at[0]) - reach, 0) : int(at[-1]) + reach + 2]
        for axis, at in zip(whole, samples, strict=True)
    ]
    halfway = any(
        ((np.abs(at % 1 - 0.5) < _TIE) & (nearest | (at > size - 1))).any()
        for at, size in zip(samples, grid.shape, strict=True)
    )
    if not halfway:
        values, dtype = _interpolate(take, window, grid, target, method)
        if nearest or not (np.abs(values - values.round()) < _TIE).any():
            return _cast(values, dtype)
    if method != "sitkBSpline":
        whole = [np.arange(axis[-1] + 1) for axis in window]
    return _cast(*_interpolate(take, whole, grid, target, method))


def _interpolate(
    take: _Take, window: list[Array], grid: Grid, target: Grid, method: str
) -> tuple[Array, np.dtype[np.generic]]:
    voxels = take(window)
    origin = _position(grid, np.array([axis[0] for axis in window], float))
    resampled = sitk.Resample(
        to_itk(voxels, replace(grid, origin=origin)),
        target.shape[::-1],
        sitk.Transform(),
        getattr(sitk, method),
        target.origin,
        target.spacing,
        target.direction,
        0.0,
        sitk.sitkUnknown if method == "sitkNearestNeighbor" else sitk.sitkFloat64,
    )
    return sitk.GetArrayFromImage(resampled), voxels.dtype


def _cast(values: Array, dtype: np.dtype[np.generic]) -> Array:
    """As ITK stores a result: integers are clamped to their range and truncated."""
    if dtype.kind != "f":
        limits = np.iinfo(dtype.name)
        values = values.clip(limits.min, limits.max)
    return values.astype(dtype)


def _position(grid: Grid, index: Array) -> tuple[float, ...]:
    # ITK's own arithmetic, because its last bit settles ties.
    frame = to_itk(np.zeros((1, 1, 1), np.uint8), grid)
    return tuple(frame.TransformContinuousIndexToPhysicalPoint(index[::-1].tolist()))


def _mask_reader(region: Region) -> _Take:
    def take(window: Sequence[Array]) -> Array:
        voxels = np.zeros([len(axis) for axis in window], np.uint8)
        inside = [
            (axis >= start) & (axis < stop)
            for axis, start, stop in zip(window, region.start, region.stop, strict=True)
        ]
        source = [a[i] - start for a, i, start in zip(window, inside, region.start, strict=True)]
        voxels[np.ix_(*inside)] = region.mask[np.ix_(*source)]
        return voxels

    return take


def _cropped(image: Image, region: Region, pad: int) -> tuple[Image, Region]:
    """With nothing to interpolate, pyradiomics still crops, and the wavelet then wraps there."""
    window = [
        axis[(axis >= 0) & (axis < size)]
        for axis, size in zip(region.indices(pad, pad), image.grid.shape, strict=True)
    ]
    voxels = image.take(window)
    corner = np.array([axis[0] for axis in window])
    grid = replace(image.grid, shape=voxels.shape, origin=_position(image.grid, corner * 1.0))
    return Image.of(voxels, grid), Region(tuple((region.start - corner).tolist()), region.mask)
