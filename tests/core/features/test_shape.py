import itertools
import math

import numpy as np
import pytest

from nacrad.features.families.shape import shape


def test_every_cell_pattern_has_pyradiomics_area_and_volume(radiomics):
    step = np.array([2.9, 1.27, 0.83])
    for pattern in range(1, 255):
        corners = np.array([pattern >> c & 1 for c in range(8)], np.int8).reshape(2, 2, 2)
        area, volume, _ = radiomics.cShape.calculate_coefficients(corners, step)
        cells = np.zeros((256, 4))
        cells[pattern, 0] = 1
        assert shape.area_and_volume(cells, step) == pytest.approx((area, volume)), pattern


def test_a_ball():
    z, y, x = np.ogrid[-30:31, -30:31, -30:31]
    found = shape.features(x * x + y * y + z * z <= 30**2, (0.5, 0.5, 0.5))
    assert found["MeshVolume"] == pytest.approx(4 / 3 * math.pi * 15**3, rel=0.01)
    assert found["Maximum3DDiameter"] == pytest.approx(30.5, abs=0.1)
    assert found["MajorAxisLength"] == pytest.approx(4 * 15 / math.sqrt(5), rel=0.01)
    assert found["Flatness"] == pytest.approx(1)


@pytest.mark.parametrize("seed", range(10))
def test_diameters_equal_a_search_of_all_pairs(seed):
    random = np.random.default_rng(seed)
    mask = random.random(random.integers(2, 9, 3)) < 0.5
    spacing = random.uniform(0.5, 3, 3)
    padded = np.pad(mask, 1)
    vertices = np.vstack(
        [np.argwhere(np.diff(padded, axis=axis)) + np.eye(3)[axis] / 2 for axis in range(3)]
    )
    gaps = (vertices[:, None] - vertices[None]) * spacing[::-1]
    distances = np.linalg.norm(gaps, axis=2)
    found = shape.features(mask, tuple(spacing))
    assert found["Maximum3DDiameter"] == pytest.approx(distances.max())
    for axis, name in zip(itertools.count(), ["Slice", "Column", "Row"]):
        expected = distances[gaps[..., axis] == 0].max()
        assert found[f"Maximum2DDiameter{name}"] == pytest.approx(expected)
