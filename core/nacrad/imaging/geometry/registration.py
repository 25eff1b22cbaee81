"""Deformable registration around a lesion corrects distorted sequences, such as diffusion."""

import math
from typing import Any

import numpy as np
import SimpleITK as sitk

from nacrad.imaging.geometry.itk import to_itk
from nacrad.imaging.geometry.volume import Image, Region
from nacrad.refusal import Refusal

_SURROUNDINGS_MM = 25
_KNOTS_MM = 40
# Below 0.4 of the distance between knots, a cubic B-spline cannot fold.
_MAX_SHIFT_MM = 10
_SAMPLES = 20_000
_BINS, _ITERATIONS = 32, 20


def deformation(moving: Image, fixed: Image, lesion: Region) -> Any:
    """Return the B-spline from `fixed` to `moving` that maximises Mattes mutual information.

    It samples a regular grid on one thread, so each run gives the same result.
    """
    reach = [math.ceil(_SURROUNDINGS_MM / step) for step in fixed.grid.spacing[::-1]]
    near = fixed.around(lesion, reach)[0]
    steps = np.array(near.grid.spacing)
    extent = steps * near.grid.shape[::-1]
    coarse = (extent.prod() / _SAMPLES) ** (1 / 3)
    target = sitk.BinShrink(
        to_itk(near.voxels().astype(np.float32), near.grid),
        (coarse / steps).round().clip(1, near.grid.shape[::-1]).astype(int).tolist(),
    )
    mesh = (extent // _KNOTS_MM).clip(min=1).astype(int).tolist()
    method = sitk.ImageRegistrationMethod()
    method.SetNumberOfThreads(1)
    method.SetNumberOfWorkUnits(1)
    method.SetMetricAsMattesMutualInformation(_BINS)
    method.SetMetricSamplingStrategy(method.NONE)
    method.SetMetricUseFixedImageGradientFilter(False)
    method.SetMetricUseMovingImageGradientFilter(False)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsLBFGSB(
        numberOfIterations=_ITERATIONS, lowerBound=-_MAX_SHIFT_MM, upperBound=_MAX_SHIFT_MM
    )
    try:
        method.SetInitialTransform(sitk.BSplineTransformInitializer(target, mesh))
        return method.Execute(target, to_itk(moving.voxels().astype(np.float32), moving.grid))
    except RuntimeError as error:
        raise Refusal(
            "registration-failed",
            "It cannot be registered: it is flat, or overlaps the main image too little.",
            "Check the series, or measure without registration.",
        ) from error
