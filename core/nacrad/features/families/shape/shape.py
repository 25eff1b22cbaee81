"""The family `shape` describes a region by its surface mesh and its voxel centres."""

import math

import numpy as np

from nacrad.arrays import Array
from nacrad.features.families.shape import mesh
from nacrad.features.families.shape.diameters import diameters
from nacrad.kernels import kernel, unsigned


def features(mask: Array, spacing: tuple[float, ...]) -> dict[str, float]:
    """Return the shape features of a mask.

    Diameters are between mesh vertices. An axis length is four standard deviations of the voxel
    centres along a principal axis. Sphericity is (36 pi V^2)^(1/3) / A, from the mesh.
    """
    step = np.array(spacing[::-1])
    padded = np.zeros(np.add(mask.shape, 2), np.uint8)
    padded[1:-1, 1:-1, 1:-1] = mask
    cells, vertices = _scan_cells(padded)
    area, volume = area_and_volume(cells, step)
    count, (least, minor, major) = _axis_lengths(mask, step)
    in_slice, in_column, in_row, in_space = diameters(vertices, step / 2)
    sphericity = math.cbrt(36 * math.pi * volume**2) / area
    return {
        "Compactness1": volume / math.sqrt(math.pi * area**3),
        "Compactness2": sphericity**3,
        "Elongation": minor / major,
        "Flatness": least / major,
        "LeastAxisLength": least,
        "MajorAxisLength": major,
        "Maximum2DDiameterColumn": in_column,
        "Maximum2DDiameterRow": in_row,
        "Maximum2DDiameterSlice": in_slice,
        "Maximum3DDiameter": in_space,
        "MeshVolume": volume,
        "MinorAxisLength": minor,
        "SphericalDisproportion": 1 / sphericity,
        "Sphericity": sphericity,
        "SurfaceArea": area,
        "SurfaceVolumeRatio": area / volume,
        "VoxelVolume": count * math.prod(spacing),
    }


def area_and_volume(cells: Array, step: Array) -> tuple[float, float]:
    """Return the mesh's area and volume.

    `cells` holds each pattern's number of cells, and the sum of their (z, y, x) positions.

    The volume is that of the tetrahedra between each triangle and the origin, which is linear in
    the triangle's position; so cells of one pattern need not be visited one by one.
    """
    patterns, corners = mesh.triangles()
    first, second, third = (corners * step).transpose(1, 0, 2)
    # (z, y, x) is left-handed, hence the order.
    normals = np.cross(third - first, second - first)
    counts, positions = cells[patterns, :1], cells[patterns, 1:] * step
    area = (counts[:, 0] * np.linalg.norm(normals, axis=1)).sum() / 2
    return float(area), float(((counts * first + positions) * normals).sum() / 6)


def _axis_lengths(mask: Array, step: Array) -> tuple[int, list[float]]:
    # The sums stay whole until the last step, so that a flat region has an axis of exactly zero.
    sums = _coordinate_sums(mask).astype(object)
    count = sums[3, 3]
    scatter = count * sums[:3, :3] - np.outer(sums[3, :3], sums[3, :3])
    variances = np.linalg.eigvalsh((scatter / count**2).astype(float) * np.outer(step, step))
    if not scatter[0] @ np.cross(scatter[1], scatter[2]):
        variances[0] = 0
    return count, (4 * np.sqrt(variances.clip(0))).tolist()


@kernel
def _scan_cells(padded: Array) -> tuple[Array, Array]:
    """Return the count and summed position of each pattern's cells, and the mesh's vertices.

    The vertices are in half voxels.
    """
    cells = np.zeros((256, 4), np.int64)
    depth, rows, columns = padded.shape
    vertices = np.empty((1024, 3), np.int64)
    found = 0
    for z in range(depth - 1):
        for y in range(rows - 1):
            if found + 3 * columns > len(vertices):
                vertices = np.concatenate((vertices, np.empty((found + 3 * columns, 3), np.int64)))
            found = _scan_row(padded, z, y, cells, vertices, found)
    return cells, vertices[:found]


@kernel
def _scan_row(padded: Array, z: int, y: int, cells: Array, vertices: Array, found: int) -> int:
    near = 0
    for x in range(padded.shape[2] - 1):
        at = unsigned(x + 1)
        far = np.int64(
            padded[z, y, at]
            + 4 * padded[z, y + 1, at]
            + 16 * padded[z + 1, y, at]
            + 64 * padded[z + 1, y + 1, at]
        )
        pattern = near + 2 * far
        near = int(far)
        if pattern == 0 or pattern == 255:
            continue
        cells[pattern, 0] += 1
        cells[pattern, 1] += z
        cells[pattern, 2] += y
        cells[pattern, 3] += x
        for axis, corner in enumerate((4, 2, 1)):
            if (pattern ^ pattern >> corner) & 1:
                vertices[found, 0], vertices[found, 1], vertices[found, 2] = 2 * z, 2 * y, 2 * x
                vertices[found, axis] += 1
                found += 1
    return found


@kernel
def _coordinate_sums(mask: Array) -> Array:
    """Return the sum over the region of the outer product of (z, y, x, 1) with itself."""
    sums = np.zeros((4, 4), np.int64)
    for z in range(mask.shape[0]):
        for y in range(mask.shape[1]):
            count = along = squares = 0
            for x in range(mask.shape[2]):
                inside = 1 if mask[z, y, x] else 0
                count += inside
                along += inside * x
                squares += inside * x * x
            row = (z * count, y * count, along, count)
            for k in range(4):
                sums[0, k] += z * row[k]
                sums[1, k] += y * row[k]
                sums[3, k] += row[k]
            sums[2, 2] += squares
    for k in (0, 1, 3):
        sums[2, k] = sums[k, 2]
    return sums
