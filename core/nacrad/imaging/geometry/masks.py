"""This module finds the region that a label marks in a mask's voxels, and grows a mask."""

import numpy as np

from nacrad.arrays import Array
from nacrad.imaging.geometry.volume import Region
from nacrad.refusal import Refusal

# Arithmetic leaves a label this close to its whole number. Interpolation leaves it further off.
_ROUNDING_ERROR = 1e-3
_SCALING_ERROR = 0.05


def labelled(labels: Array, label: int) -> Region:
    if labels.dtype.kind == "f":
        labels = _whole_numbers(labels)
    # Maxima narrow the search quickly; only what is left is compared.
    planes = np.flatnonzero(labels.reshape(len(labels), -1).max(axis=1) >= label)
    if len(planes):
        slab = labels[planes[0] : planes[-1] + 1]
        near = Region.of(slab.max(axis=0, keepdims=True) >= label)
        mask = slab[:, *near.box[1:]] == label
        if mask.any():
            return Region.of(mask, (int(planes[0]), *near.start[1:]))
    found = ", ".join(f"{value:g}" for value in np.unique(labels[labels != 0])[:8]) or "none"
    raise Refusal(
        "empty-segment",
        f"The mask has no voxel with label {label} (labels found: {found}).",
        "Outline the lesion, or set `label` in the parameters or Label in the manifest.",
    )


def _whole_numbers(labels: Array) -> Array:
    """Round the labels. pyradiomics truncates them, and so loses each voxel of 0.9999999."""
    whole = np.zeros(labels.shape, np.uint32)
    for out, plane in zip(whole, labels, strict=True):
        if plane.any():
            values = np.nan_to_num(plane).clip(0, 2**31)
            out[...] = np.rint(values)
            if np.abs(values - out).max() > _ROUNDING_ERROR:
                raise _fractional(np.unique(labels[labels > _ROUNDING_ERROR]).clip(max=2**31))
    return whole


def _fractional(values: Array) -> Refusal:
    errors = np.abs(values - np.rint(values))
    if len(values) == 1 or (errors <= _SCALING_ERROR * np.rint(values)).all():
        how = "its labels were scaled as it was saved"
        remedy = "Save it again with an integer type, and without scaling."
    else:
        how = "it was resampled with interpolation, or holds probabilities"
        remedy = "Resample the original mask by nearest neighbour, or apply a threshold."
    example = f"{values[errors.argmax()]:.4g}"
    cause = f"The mask has values that are not whole numbers, such as {example}: {how}."
    return Refusal("fractional-mask", cause, remedy)


def grown(mask: Array, pixels: int = 1) -> Array:
    """Return a slice or a volume with each pixel so many steps along rows and columns from it."""
    for _ in range(pixels):
        wider = mask.copy()
        wider[..., 1:, :] |= mask[..., :-1, :]
        wider[..., :-1, :] |= mask[..., 1:, :]
        wider[..., 1:] |= mask[..., :-1]
        wider[..., :-1] |= mask[..., 1:]
        mask = wider
    return mask
