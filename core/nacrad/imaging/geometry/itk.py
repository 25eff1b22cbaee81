"""This module converts SimpleITK images, and reads NIfTI and NRRD files through SimpleITK."""

import gzip
import math
import tempfile
import zlib
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np
import SimpleITK as sitk

from nacrad.arrays import Array
from nacrad.imaging.geometry.volume import Grid, Image, Region
from nacrad.refusal import Refusal

MAX_VOXELS = 1 << 31


def to_itk(voxels: Array, grid: Grid) -> Any:
    image = sitk.GetImageFromArray(voxels, isVector=False)
    image.SetSpacing(grid.spacing)
    image.SetOrigin(grid.origin)
    image.SetDirection(grid.direction)
    return image


def grid_of(image: Any) -> Grid:
    return Grid(image.GetSize()[::-1], image.GetSpacing(), image.GetOrigin(), image.GetDirection())


def opened(source: Any) -> Any:
    """Return a checked SimpleITK image, given the image or its path."""
    image = _read(Path(source)) if isinstance(source, str | PathLike) else source
    if not isinstance(image, sitk.Image):
        raise TypeError(f"Expected a SimpleITK image or a path, not {type(source).__name__}")
    if (
        image.GetDimension() > 3
        or image.GetNumberOfComponentsPerPixel() > 1
        or "complex" in image.GetPixelIDTypeAsString()
    ):
        raise Refusal(
            "unsupported-image",
            "Image and mask must have two or three dimensions and one real value per voxel.",
            "Save each as a single volume.",
        )
    return image


def as_pair(image: Any, mask: Any, label: int) -> tuple[Image, Region]:
    """Return the image, and the region that the mask marks with `label`.

    A two-dimensional image becomes one slice.
    """
    image, mask = (i if i.GetDimension() == 3 else sitk.JoinSeries([i]) for i in (image, mask))
    grid, mask_grid, view = grid_of(image), grid_of(mask), sitk.GetArrayViewFromImage(image)

    def plane(z: int, _owner: Any = image) -> Array:
        # The view does not keep its image alive; the default argument does.
        return cast(Array, view[z])

    region = _labelled(sitk.GetArrayViewFromImage(mask), label)
    return Image(grid, view.dtype, plane), replace(
        region, grid=None if mask_grid == grid else mask_grid
    )


def _labelled(labels: Array, label: int) -> Region:
    if labels.dtype.kind == "f":
        labels = np.nan_to_num(labels).clip(0, 2**31).astype(np.uint32)  # as pyradiomics truncates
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
        "Outline the lesion, or set `label` in the parameters.",
    )


def _read(path: Path) -> Any:
    remedy = "Give a whole NIfTI or NRRD file."
    if not path.is_file():
        raise Refusal("unreadable-file", f"{path} is not a file.", remedy)
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        voxels = math.prod(reader.GetSize()) * reader.GetNumberOfComponents()
        if voxels > MAX_VOXELS:
            raise Refusal("too-large", f"{path} has over {MAX_VOXELS:,} voxels.", "Crop it.")
        if not path.name.lower().endswith((".nii", ".nii.gz")):
            return reader.Execute()
        offset, bits = (int(float(reader.GetMetaData(key))) for key in ("vox_offset", "bitpix"))
        return _read_nifti(path, offset + voxels * bits // 8)
    except (RuntimeError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise Refusal(
            "unreadable-file", f"{path} is cut short, damaged or not an image.", remedy
        ) from error


def _read_nifti(path: Path, length: int) -> Any:
    """Read a NIfTI file, and refuse one that is shorter than `length`.

    ITK would fill a short file with zeros, and for x.nii.gz it would read an x.nii beside it.
    """
    with tempfile.TemporaryDirectory() as private:
        if path.suffix.lower() == ".gz":
            with gzip.open(path) as packed, Path(private, "image.nii").open("wb") as plain:
                while plain.tell() <= length and (block := packed.read(1 << 22)):
                    plain.write(block)
            path = Path(plain.name)
        if path.stat().st_size < length:
            raise EOFError
        return sitk.ReadImage(path)
