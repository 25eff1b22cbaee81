"""What could be a breast tumour, and a node's short axis."""

from types import SimpleNamespace

import numpy as np
import pytest
from pydicom import uid

from nacrad.imaging.checks.axes import axes_of, short_axis
from nacrad.imaging.checks.tumour_likeness import why_no_tumour
from nacrad.imaging.geometry.volume import Image, Region
from nacrad.imaging.placement.placement import Placement
from nacrad.phantom.anatomy import centred, chest, coordinates, lesion
from nacrad.phantom.patient import Patient

GRID = centred((44, 100, 100), (1.2, 1.2, 2.5))
Z, Y, X = coordinates(GRID)
R = np.sqrt(Z**2 + Y**2 + X**2)


def verdict(voxels, mask, grid=GRID, kind=uid.CTImageStorage):
    slices = (SimpleNamespace(sop_class=kind),)
    return why_no_tumour(Placement(Image.of(voxels, grid), Region.of(mask), slices, True, False))


def painted(mask, inside, outside=-100, noise=15):
    return np.where(mask, inside, outside) + np.random.default_rng(0).normal(0, noise, GRID.shape)


def test_phantoms_fit():
    for number in range(10):
        patient = Patient.generate(5, number)
        for phantom in (chest(patient), lesion(patient)):
            assert verdict(phantom.voxels, phantom.mask, phantom.grid) is None


@pytest.mark.parametrize(
    ("radius", "inside", "outside"),
    [
        (4, 60, -100),
        (15, 30, -100),
        (15, 30, 25),
        (20, np.where(R < 16, 10, 75), -100),
        (35, 65, 0),
        (15, 120, -100),
    ],
)
def test_small_unenhanced_necrotic_large_and_bright_tumours_fit(radius, inside, outside):
    assert verdict(painted(radius > R, inside, outside), radius > R) is None


@pytest.mark.parametrize(
    ("mask", "inside", "outside", "words"),
    [
        (R < 50, 40, -100, "whole breast"),
        (R < 15, -95, -100, "fat"),
        (R < 10, 8, 30, "cyst"),
        (R < 35, 5, -100, "saline"),
        (R < 35, 100, -100, "silicone"),
        (R < 27, 135, -100, "silicone"),
        (R < 3, 1500, -100, "clip"),
        (R < 10, -900, -100, "air"),
        (R < 12, 50, 50, "muscle"),
        ((R < 50) & (abs(Y) < 6), 50, -100, "thin"),
        ((abs(R - 50) < 1.5) & (Y < 0), 40, -100, "thin"),
        ((np.hypot(X, Y) < 22) & (abs(Z) < 45), 25, -100, "gland"),
    ],
)
def test_other_things_do_not(mask, inside, outside, words):
    assert words in verdict(painted(mask, inside, outside), mask)


def test_on_mr_only_size_and_shape_tell():
    assert verdict(painted(R < 15, 900), R < 15, kind=uid.MRImageStorage) is None
    assert verdict(painted(R < 50, 900), R < 50, kind=uid.MRImageStorage)


@pytest.mark.parametrize("angle", [0, 0.5, 0.8, 1.57])
def test_the_short_axis_lies_in_the_slice_and_across_the_long_one(angle):
    grid = centred((9, 80, 60), (0.8, 0.6, 2.5))
    z, y, x = coordinates(grid)
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    mask = (along / 14) ** 2 + (across / 6) ** 2 + (z / 4) ** 2 < 1
    mask[0, 0, 0] = True
    assert short_axis(Region.of(mask), grid) == pytest.approx(12, abs=0.8)

    axes = axes_of(Region.of(mask), grid)
    long, short = axes.long[1] - axes.long[0], axes.short[1] - axes.short[0]
    assert (axes.z, long @ short) == (4, pytest.approx(0, abs=1e-6))
    assert np.linalg.norm([long, short], axis=1) == pytest.approx([28, 12], abs=0.9)
    assert abs(long @ (np.cos(angle), np.sin(angle), 0)) == pytest.approx(28, abs=1)
    assert axes.long.mean(axis=0) == pytest.approx([0, 0, 0], abs=1)


def test_the_short_axis_of_one_voxel():
    assert short_axis(Region.of(np.ones((1, 1, 1), bool)), GRID) == pytest.approx(1.2)
