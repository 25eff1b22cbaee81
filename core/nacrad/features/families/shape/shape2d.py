"""The family `shape2D` describes a region in one plane by its marching squares outline."""

import math

import numpy as np

from nacrad.arrays import Array
from nacrad.features.families.shape import shape


def features(mask: Array, spacing: tuple[float, ...], normal: int) -> dict[str, float]:
    """Return the shape features of a mask that is one voxel thick along the axis `normal`.

    The outline joins the midpoints between voxels, and keeps apart voxels that touch at a corner.
    """
    height, width = np.delete(spacing[::-1], normal).tolist()
    plane = np.pad(mask.squeeze(normal), 1).astype(np.uint8)
    cells = plane[:-1, :-1] + 2 * plane[:-1, 1:] + 4 * plane[1:, :-1] + 8 * plane[1:, 1:]
    count = np.bincount(cells.ravel(), minlength=16)
    corners, notches = (
        count[[1, 2, 4, 8]].sum() + 2 * count[[6, 9]].sum(),
        count[[7, 11, 13, 14]].sum(),
    )
    along, down = count[[3, 12]].sum(), count[[5, 10]].sum()
    perimeter = float(
        (corners + notches) * math.hypot(height, width) / 2 + along * width + down * height
    )
    area = float(corners / 8 + (along + down) / 2 + notches * 7 / 8 + count[15]) * height * width
    solid = shape.features(mask, spacing)
    sphericity = 2 * math.sqrt(math.pi * area) / perimeter
    return {
        "Elongation": solid["Elongation"],
        "MajorAxisLength": solid["MajorAxisLength"],
        "MaximumDiameter": solid[f"Maximum2DDiameter{('Slice', 'Column', 'Row')[normal]}"],
        "MeshSurface": area,
        "MinorAxisLength": solid["MinorAxisLength"],
        "Perimeter": perimeter,
        "PerimeterSurfaceRatio": perimeter / area,
        "PixelSurface": int(mask.sum()) * height * width,
        "SphericalDisproportion": 1 / sphericity,
        "Sphericity": sphericity,
    }
