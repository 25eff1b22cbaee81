"""Slices that an outline skips are filled in, and other breaks are left alone."""

import numpy as np
import pytest

from nacrad import Refusal
from nacrad.imaging.geometry.volume import Grid, Image, Region
from nacrad.imaging.placement.gaps import filled
from nacrad.phantom.anatomy import coordinates

GRID = Grid((40, 50, 50), (1.0, 1.0, 2.0))
Z, Y, X = coordinates(GRID)
BALL = (Z - 30) ** 2 + (Y - 25) ** 2 + (X - 25) ** 2 < 15**2
ROD = (abs(Z - 30) <= 10) & (np.hypot(Y - 25, X - 25) < 9)


def image_of(lesion):
    noise = np.random.default_rng(0).normal(0, 10, GRID.shape)
    return Image.of(np.where(lesion, 70, -100) + noise, GRID)


def without(mask, planes):
    mask = mask.copy()
    mask[planes] = False
    return mask


@pytest.mark.parametrize("planes", [[15], [13, 14, 15], [11, 13, 15, 17, 19], [11, 12, 14, 15]])
def test_a_short_gap_in_a_rod_is_filled_exactly(planes):
    found = filled(image_of(ROD), Region.of(without(ROD, planes)))
    assert np.array_equal(found.region.mask, Region.of(ROD).mask)
    assert f"missing on {len(planes)} slice" in found.notes[0]
    assert found.alternatives


@pytest.mark.parametrize("planes", [[9], [15], [19, 20], list(range(9, 22, 2))])
def test_a_gap_in_a_ball_is_filled_with_the_lesion_and_no_fat(planes):
    found, whole = filled(image_of(BALL), Region.of(without(BALL, planes))), Region.of(BALL).mask
    assert not (found.region.mask & ~whole).any()
    assert found.region.mask.sum() > 0.97 * whole.sum()


def test_a_stray_mark_does_not_hide_a_gap():
    mask = without(ROD, [15])
    mask[15, 2, 2] = True
    assert filled(image_of(ROD), Region.of(mask)).region.mask.sum() == ROD.sum() + 1


@pytest.mark.parametrize(("mask", "planes"), [(ROD, range(11, 20)), (BALL, range(13, 17))])
def test_a_long_gap_is_refused(mask, planes):
    with pytest.raises(Refusal, match=f"skips {len(planes)} slices.*sparse-outline"):
        filled(image_of(mask), Region.of(without(mask, list(planes))))


@pytest.mark.parametrize("seen", [True, False])
@pytest.mark.parametrize("plane", [24, 25, 38])
def test_a_speck_or_a_second_lesion_beyond_the_end_is_no_gap(plane, seen):
    speck = (2 * plane == Z) & (Y == 25) & (X == 25)
    second = (Z - 2 * plane - 8) ** 2 + (Y - 25) ** 2 + (X - 25) ** 2 < 9**2
    for mask in (BALL | speck, BALL | second):
        region = Region.of(mask)
        assert filled(image_of(mask & seen), region).region is region


@pytest.mark.parametrize("plane", [5, 6, 24, 25])
def test_a_contour_pasted_beyond_the_end_is_no_gap_even_in_even_tissue(plane):
    mask = BALL.copy()
    mask[plane] = BALL[15]
    region = Region.of(mask)
    assert filled(image_of(np.ones_like(BALL)), region).region is region


def test_the_images_tell_two_flat_ended_lesions_from_a_gap():
    mask = without(ROD, [15])
    assert not filled(image_of(mask), Region.of(mask)).notes


def test_no_pixel_is_read_for_an_unbroken_outline():
    assert not filled(Image(GRID, np.dtype(float), None), Region.of(BALL)).notes
