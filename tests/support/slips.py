"""Slips that a hurried reader makes, applied at random to a phantom.

Each takes a phantom and a random generator, and returns the phantom with the slip. `slipped_study`
writes the result as DICOM.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from nacrad.phantom.study import Study

PADDING_HU = -2000
IN_PLANE = ndimage.generate_binary_structure(2, 1)[None]


def planes_of(phantom):
    return np.flatnonzero(phantom.mask.any(axis=(1, 2)))


def _with_voxels(phantom, among, count, random, value=True):
    mask, found = phantom.mask.copy(), np.argwhere(among)
    mask[tuple(random.permutation(found)[:count].T)] = value
    return replace(phantom, mask=mask)


def _on_planes(phantom, kept):
    mask = np.zeros_like(phantom.mask)
    mask[kept] = phantom.mask[kept]
    return replace(phantom, mask=mask)


def _within(mask, voxels):
    return ndimage.maximum_filter(mask, 2 * voxels + 1)


def near_specks(phantom, random):
    around = _within(phantom.mask, 5) & ~_within(phantom.mask, 1)
    return _with_voxels(phantom, around, random.integers(1, 4), random)


def far_specks(phantom, random):
    mask, kept_free = phantom.mask.copy(), _within(phantom.mask, 1)
    for voxel in random.integers(mask.shape, size=(random.integers(1, 5), 3)):
        mask[tuple(voxel)] |= not kept_free[tuple(voxel)]
    return replace(phantom, mask=mask)


def voxels_added(phantom, random):
    rim = ndimage.binary_dilation(phantom.mask, IN_PLANE) & ~phantom.mask
    return _with_voxels(phantom, rim, random.integers(1, 9), random)


def voxels_lost(phantom, random):
    edge = phantom.mask & ~ndimage.binary_erosion(phantom.mask, IN_PLANE)
    return _with_voxels(phantom, edge, random.integers(1, 9), random, value=False)


def end_slice_forgotten(phantom, random):
    planes = planes_of(phantom)
    return _on_planes(phantom, planes[1:] if random.random() < 0.5 else planes[:-1])


def short_gap(phantom, random):
    planes, length = planes_of(phantom), random.integers(1, 3)
    first = random.integers(1, len(planes) - length)
    return _on_planes(phantom, np.delete(planes, range(first, first + length)))


def every_second_slice(phantom, random):
    planes = planes_of(phantom)
    return _on_planes(phantom, np.union1d(planes[::2], planes[-1:]))


def padding(phantom, random):
    """The field of view ends one to four columns inside the lesion."""
    columns, voxels = np.flatnonzero(phantom.mask.any(axis=(0, 1))), phantom.voxels.copy()
    depth = random.integers(1, 5)
    if columns.mean() > phantom.mask.shape[2] / 2:
        voxels[..., columns[-depth] :] = PADDING_HU
    else:
        voxels[..., : columns[depth]] = PADDING_HU
    return replace(phantom, voxels=voxels)


def long_gap(phantom, random):
    planes = planes_of(phantom)
    return _on_planes(phantom, np.r_[planes[:2], planes[-2:]])


def one_slice(phantom, random):
    return _on_planes(phantom, random.choice(planes_of(phantom)[1:-1], 1))


def unfinished(phantom, random):
    """Only two or three slices around the widest are outlined."""
    widest = phantom.mask.sum(axis=(1, 2)).argmax()
    return _on_planes(phantom, np.arange(widest - 1, widest + random.integers(1, 3)))


def unfilled(phantom, random):
    inside = ndimage.binary_erosion(phantom.mask, IN_PLANE, iterations=int(random.integers(1, 3)))
    return replace(phantom, mask=phantom.mask & ~inside)


def both_breasts(phantom, random):
    """The tumour is mirrored into the other breast of a chest, in the same segment."""
    mirrored = phantom.mask[..., ::-1]
    voxels = np.where(mirrored, phantom.voxels[..., ::-1], phantom.voxels)
    return replace(phantom, voxels=voxels, mask=phantom.mask | mirrored)


# After these a lesion is usually still scored.
SMALL_SLIPS = (
    near_specks,
    far_specks,
    voxels_added,
    voxels_lost,
    end_slice_forgotten,
    short_gap,
    every_second_slice,
    padding,
)
# After these it must not be.
GRAVE_SLIPS = (long_gap, one_slice, unfinished, unfilled, both_breasts)
SLIPS = SMALL_SLIPS + GRAVE_SLIPS


def slipped_study(patient, phantom):
    """The phantom as DICOM. Where it has padding, its pixels are signed and say so."""
    study = Study.of(patient, replace(phantom, voxels=phantom.voxels.clip(min=-1024)))
    if (phantom.voxels == PADDING_HU).any():
        for image, plane in zip(study.images, phantom.voxels, strict=True):
            image.set_pixel_data(plane, "MONOCHROME2", 16, generate_instance_uid=False)
            image.RescaleIntercept = 0
            image.add_new("PixelPaddingValue", "SS", PADDING_HU)
    return study
