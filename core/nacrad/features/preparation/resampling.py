"""Resampling uses pyradiomics' grid, aligned to the image's corner and cut to the region."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import SimpleITK as sitk

from nacrad.arrays import Array
from nacrad.features.parameters.settings import ExtractionSettings
from nacrad.imaging.geometry.itk import to_itk
from nacrad.imaging.geometry.limits import check_box, check_volume
from nacrad.imaging.geometry.volume import Grid, Image, Region
from nacrad.refusal import Refusal

# This allows a cube of 25 cm at 1 mm, or of 10 cm at 0.4 mm.
MAX_VOXELS = 16_000_000
# This is in voxels. NIfTI stores geometry in single precision, so two writers' grids differ a bit.
_GRID_TOLERANCE = 1e-2
_TIE = 1e-8
_NEAREST = "sitkNearestNeighbor"
# An interpolator looks this many voxels away. A voxel's weight in a cubic B-spline falls by 0.268 a
# step, and is below rounding error after 26.
_REACH = {_NEAREST: 1, "sitkLinear": 1, "sitkBSpline": 26}

_Take = Callable[[Sequence[Array]], Array]


def resample(
    image: Image, region: Region, settings: ExtractionSettings
) -> tuple[Image, Region] | None:
    """Return the resampled image and region, or None if their grid has the wanted spacing.

    Voxels are interpolated only when they are asked for.
    """
    grid = region.grid or image.grid
    old, wanted = np.array(grid.spacing[::-1]), np.array(settings.resampled_pixel_spacing)[::-1]
    if len(wanted) != 3:
        raise Refusal(
            "bad-parameters", "resampledPixelSpacing has two values for a volume.", "Give three."
        )
    _check_inside(region, image.grid)
    # An axis along which the region is one voxel thick keeps its spacing.
    new = np.where((wanted == 0) | (np.array(region.mask.shape) == 1), old, wanted)
    if np.allclose(old, new) and _coincide(grid, image.grid, settings):
        return None

    ratio, pad = old / new, settings.pad_distance
    first = np.floor((np.array(region.start) - 0.5) * ratio - pad).clip(min=0)
    last = np.ceil((np.array(region.stop) - 0.5) * ratio + pad)
    shape = last.clip(max=np.ceil(np.array(grid.shape) * ratio) - 1) - first + 1
    check_box(shape.tolist(), MAX_VOXELS)
    corner = 0.5 * (new - old) / old + first / ratio
    target = Grid(
        tuple(shape.astype(int).tolist()),
        tuple(new[::-1].tolist()),
        _position(grid, corner),
        grid.direction,
    )
    # These are the new voxels' positions along each axis, in the mask's indices.
    samples = [at + np.arange(n) / r for at, n, r in zip(corner, shape, ratio, strict=True)]
    mask = _sample(_mask_reader(region), grid, target, samples, _NEAREST)

    @functools.cache
    def voxels() -> Array:
        if region.grid is None:
            return _sample(image.take, grid, target, samples, settings.interpolator)
        whole = [np.arange(size) for size in image.grid.shape]
        return _cast(*_interpolate(image.take, whole, image.grid, target, settings.interpolator))

    return Image(target, image.dtype, lambda z: voxels()[z]), _remaining(mask)


def moved(region: Region, onto: Grid, settings: ExtractionSettings) -> Region:
    """Move a region from its own grid onto the image's."""
    own = region.grid or onto
    if _coincide(own, onto, settings):
        return replace(region, grid=None)
    if not settings.correct_mask:
        raise Refusal(
            "mask-off-grid",
            "The mask and the image differ in size, spacing, origin or direction.",
            "Resample the mask onto the image, or set correctMask in the parameters.",
        )
    _check_inside(region, onto)
    whole = [np.arange(size) for size in own.shape]
    return _remaining(_interpolate(_mask_reader(region), whole, own, onto, _NEAREST)[0])


def _coincide(own: Grid, onto: Grid, settings: ExtractionSettings) -> bool:
    corners = np.vstack([np.zeros(3), np.diag(own.shape)])
    shifts = np.abs(_indices(corners, own, onto) - corners)
    # pyradiomics' tolerance bounds the origin, and apart from that each step and direction.
    tolerance = settings.geometry_tolerance or 0
    allowed = max(_GRID_TOLERANCE, tolerance) + tolerance * corners.sum(axis=1, keepdims=True)
    return own.shape == onto.shape and bool((shifts <= allowed).all())


def _remaining(mask: Array) -> Region:
    if not mask.any():
        raise Refusal(
            "lesion-too-small",
            "No voxel of the lesion is left after resampling.",
            "Choose a smaller resampledPixelSpacing.",
        )
    return Region.of(mask.view(np.bool_))


def _check_inside(region: Region, image: Grid) -> None:
    if region.grid:
        ends = _indices(np.array([region.start, region.stop]) - 0.5, region.grid, image)
        if (ends < -0.501).any() or (ends > np.array(image.shape) - 0.499).any():
            raise Refusal(
                "mask-off-grid",
                "The mask reaches outside the image.",
                "Check that they belong together.",
            )


def _indices(indices: Array, of: Grid, within: Grid) -> Array:
    locate = _frame(within).TransformPhysicalPointToContinuousIndex
    return np.array([locate(_position(of, index))[::-1] for index in indices])


def _sample(take: _Take, grid: Grid, target: Grid, samples: list[Array], method: str) -> Array:
    """Interpolate from a window around the samples, if the whole volume would give the same.

    Cutting a window changes the rounding of coordinates. That matters only where a sample lies
    halfway between two voxels, or its value is all but a whole number and will be truncated.
    """
    nearest, reach = method == _NEAREST, _REACH.get(method, 0)
    whole = [np.arange(size) for size in grid.shape]
    window = [
        axis[max(int(at[0]) - reach, 0) : int(at[-1]) + reach + 2]
        for axis, at in zip(whole, samples, strict=True)
    ]
    halfway = any(
        ((np.abs(at % 1 - 0.5) < _TIE) & (nearest | (at > size - 1))).any()
        for at, size in zip(samples, grid.shape, strict=True)
    )
    # The other interpolators cut their kernels off, and rounding can move the cut by a voxel.
    if not halfway and method in _REACH:
        values, dtype = _interpolate(take, window, grid, target, method)
        if nearest or not (np.abs(values - values.round()) < _TIE).any():
            return _cast(values, dtype)
    if method != "sitkBSpline" and method in _REACH:
        whole = [np.arange(axis[-1] + 1) for axis in window]
    return _cast(*_interpolate(take, whole, grid, target, method))


def _interpolate(
    take: _Take, window: list[Array], grid: Grid, target: Grid, method: str
) -> tuple[Array, np.dtype[np.generic]]:
    dtype = take([axis[:1] for axis in window]).dtype
    # The voxels are held twice, or once beside a B-spline's coefficients in double precision.
    beside = 8 if "BSpline" in method else dtype.itemsize
    check_volume([len(axis) for axis in window], dtype.itemsize + beside, "Resampling")
    origin = _position(grid, np.array([axis[0] for axis in window], float))
    resampled = sitk.Resample(
        to_itk(take(window), replace(grid, origin=origin)),
        target.shape[::-1],
        sitk.Transform(),
        getattr(sitk, method),
        target.origin,
        target.spacing,
        target.direction,
        0.0,
        sitk.sitkUnknown if method == _NEAREST else sitk.sitkFloat64,
    )
    return sitk.GetArrayFromImage(resampled), dtype


def _cast(values: Array, dtype: np.dtype[np.generic]) -> Array:
    """Cast values as ITK stores a result: integers are clamped to their range and truncated."""
    if dtype.kind != "f":
        limits = np.iinfo(dtype.name)
        values = values.clip(limits.min, limits.max)
    return values.astype(dtype)


def _frame(grid: Grid) -> Any:
    return to_itk(np.zeros((1, 1, 1), np.uint8), grid)


def _position(grid: Grid, index: Array) -> tuple[float, ...]:
    # ITK's own arithmetic is used, because its last bit settles ties.
    return tuple(_frame(grid).TransformContinuousIndexToPhysicalPoint(index[::-1].tolist()))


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
