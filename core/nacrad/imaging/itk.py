"""SimpleITK images, and the NIfTI and NRRD files that it reads."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from nacrad.imaging.volume import Array, Grid, Image, Region
from nacrad.refusal import Refusal

MAX_VOXELS = 1 << 31
# In voxels. NIfTI stores geometry in single precision, so twins from two writers differ a little.
GRID_TOLERANCE = 1e-2


def to_itk(voxels: Array, grid: Grid) -> Any:
    image = sitk.GetImageFromArray(voxels, isVector=False)
    image.SetSpacing(grid.spacing)
    image.SetOrigin(grid.origin)
    image.SetDirection(grid.direction)
    return image


def grid_of(image: Any) -> Grid:
    return Grid(image.GetSize()[::-1], image.GetSpacing(), image.GetOrigin(), image.GetDirection())


def read_pair(image: Any, mask: Any, label: int) -> tuple[Image, Region]:
    """An image and the region that a mask marks with `label`; each a SimpleITK image or a path."""
    image, mask = _opened(image), _opened(mask)
    grid, mask_grid = grid_of(image), grid_of(mask)
    if grid.shape != mask_grid.shape or _largest_shift(image, mask) > GRID_TOLERANCE:
        raise Refusal(
            "mask-off-grid",
            "The mask and the image differ in size, spacing, origin or direction.",
            "Resample the mask onto the image.",
        )
    view = sitk.GetArrayViewFromImage(image)

    def plane(z: int, _owner: Any = image) -> Array:
        # The view does not keep its image alive; the default argument does.
        return np.asarray(view[z])

    return Image(grid, view.dtype, plane), _labelled(sitk.GetArrayViewFromImage(mask), label)


def _labelled(labels: Array, label: int) -> Region:
    planes = np.flatnonzero(labels.max(axis=(1, 2)) >= label)
    if len(planes):
        mask = labels[planes[0] : planes[-1] + 1] == label
        if mask.any():
            return Region.of(mask, (int(planes[0]), 0, 0))
    found = ", ".join(f"{value:g}" for value in np.unique(labels[labels != 0])[:8]) or "none"
    raise Refusal(
        "empty-segment",
        f"The mask has no voxel with label {label} (labels found: {found}).",
        "Outline the lesion, or set `label` in the parameters.",
    )


def _largest_shift(image: Any, mask: Any) -> float:
    """How many voxels apart the two grids lie, at their corners."""
    corners = np.vstack([np.zeros(3), np.diag(mask.GetSize())]).tolist()
    mapped = [
        image.TransformPhysicalPointToContinuousIndex(
            mask.TransformContinuousIndexToPhysicalPoint(corner)
        )
        for corner in corners
    ]
    return float(np.abs(np.subtract(mapped, corners)).max())


def _opened(source: Any) -> Any:
    image = _read(Path(source)) if isinstance(source, str | PathLike) else source
    if not isinstance(image, sitk.Image):
        raise TypeError(f"Expected a SimpleITK image or a path, not {type(source).__name__}")
    scalar = image.GetNumberOfComponentsPerPixel() == 1
    if image.GetDimension() != 3 or not scalar:
        raise Refusal(
            "unsupported-image",
            "Image and mask must have three dimensions and one value per voxel.",
            "Save each as a single 3D volume.",
        )
    return image


def _read(path: Path) -> Any:
    remedy = "Give a NIfTI or NRRD file."
    if not path.is_file():
        raise Refusal("unreadable-file", f"{path} is not a file.", remedy)
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        if np.prod(reader.GetSize(), dtype=float) > MAX_VOXELS:
            raise Refusal("too-large", f"{path} has over {MAX_VOXELS:,} voxels.", "Crop it.")
        return reader.Execute()
    except RuntimeError as error:
        raise Refusal("unreadable-file", f"{path} cannot be read as an image.", remedy) from error
