"""Tilted, rounded and unevenly spaced slices are measured in patient space."""

from dataclasses import replace

import numpy as np
import pytest

from nacrad.features.api import Request
from nacrad.imaging.dicom.slices import Slice
from nacrad.imaging.discovery import discover
from nacrad.imaging.geometry.volume import Margin
from nacrad.phantom.patient import Patient
from nacrad.phantom.study import Study
from nacrad.refusal import Incomplete
from nacrad_service.analysis.locate import locate
from support.encodings import as_rtstruct, restored, seg_on
from support.features import assert_same, of_row
from support.studies import lesion_planes, outcomes, placed, segmentation, small

PHANTOM = small(shape=(30, 37, 43))[0]
FIRST, LAST = lesion_planes(PHANTOM)


def moved(moves, phantom=PHANTOM):
    """Returns a study whose slices are each moved, and whose SEG was drawn on them afterwards."""
    images = Study.of(Patient.generate(7, 1), phantom).images
    for image, move in zip(images, moves, strict=True):
        image.ImagePositionPatient = np.add(image.ImagePositionPatient, move).round(4).tolist()
    return Study(images, segmentation(images, [phantom.mask]))


def tilt(degrees):
    return np.outer(np.arange(30) * 2.5 * np.tan(np.radians(degrees)), (0, 1, 0))


def stepped(step, start=LAST + 1):
    """Returns the moves that give another step to the slices from `start` on."""
    return np.outer((np.arange(30) - start).clip(min=0) * (step - 2.5), (0, 0, 1))


def only(study, folder):
    study.write(folder)
    (found,) = placed(folder)
    return found


def values(placement):
    return placement.image.take(placement.region.indices())[placement.region.mask]


@pytest.mark.parametrize("degrees", [1, 15, -28])
@pytest.mark.parametrize("kind", ["SEG", "RTSTRUCT"])
@pytest.mark.parametrize("flips", [(), (0, 1)])
def test_a_tilt_keeps_every_voxel_at_its_place(tmp_path, degrees, kind, flips):
    phantom, moves = restored(PHANTOM, flips=flips), tilt(degrees)
    study = moved(moves, phantom)
    if kind == "RTSTRUCT":
        study = as_rtstruct(study, phantom)
        for contour in study.seg.ROIContourSequence[0].ContourSequence:
            points = np.reshape(contour.ContourData, (-1, 3))
            z = round(phantom.grid.indices(points[0])[0])
            contour.ContourData = (points + moves[z]).round(3).ravel().tolist()
    found = only(study, tmp_path)
    expected = restored(phantom, flips=flips)
    assert np.array_equal(values(found), expected.voxels[expected.mask])
    assert found.image.grid.spacing == pytest.approx(PHANTOM.grid.spacing)
    ours = found.image.grid.positions(np.argwhere(found.region.mask) + found.region.start)
    voxels = np.argwhere(expected.mask)
    truth = expected.grid.positions(voxels) + moves[:: -1 if flips else 1][voxels[:, 0]]
    assert np.abs(ours - truth).max() <= 0.56
    assert found.notes[0].startswith(f"The slices are tilted by {abs(degrees)}.0 degrees")
    assert (found.resampled, found.regridded) == (False, degrees != 1)


def test_a_tilted_scan_of_the_same_anatomy_has_the_same_features(tmp_path):
    """Each slice starts one row further on, and so shows the anatomy one row earlier."""
    rows = np.arange(30) - 15
    voxels, mask = (
        np.array([np.roll(plane, -n, axis=0) for plane, n in zip(volume, rows, strict=True)])
        for volume in (PHANTOM.voxels, PHANTOM.mask)
    )
    tilted = moved(np.outer(rows * 1.1, (0, 1, 0)), replace(PHANTOM, voxels=voxels, mask=mask))
    (usual,) = outcomes(moved(tilt(0)), tmp_path / "straight")
    (row,) = outcomes(tilted, tmp_path / "tilted")
    assert_same(of_row(row), of_row(usual))


def test_a_straight_seg_on_tilted_slices(tmp_path):
    study = moved(tilt(10) - tilt(10)[15])
    cropped = replace(PHANTOM, mask=PHANTOM.mask[:, :-1])
    found = only(replace(study, seg=seg_on(study.images, cropped)), tmp_path)
    assert (found.region.mask.sum(), found.resampled) == (PHANTOM.mask.sum(), True)
    # These frames name their images pixel for pixel, but have not followed the tilt.
    assert only(replace(study, seg=moved(tilt(0)).seg), tmp_path).code == "misplaced-outline"


def test_one_shifted_slice_is_no_tilt(tmp_path):
    moves = tilt(0)
    moves[FIRST + 2, 0] = 4
    assert only(moved(moves), tmp_path).code == "irregular-series"


@pytest.mark.parametrize("step", [0.625, 1.25, 0.833])
@pytest.mark.parametrize("start", [0.02, 0.04, 0.07])
def test_positions_written_to_one_decimal(tmp_path, step, start):
    phantom, study = small(shape=(60, 37, 43), spacing=(1.2, 1.1, step))
    for image in study.images:
        image.ImagePositionPatient = [f"{v + start:.1f}" for v in image.ImagePositionPatient]
    found = only(replace(study, seg=segmentation(study.images, [phantom.mask])), tmp_path)
    assert np.array_equal(values(found), phantom.voxels[phantom.mask])
    assert found.image.grid.spacing[2] == pytest.approx(step, rel=2e-3)
    assert all("coarsely rounded" in note for note in found.notes)
    del study.images[lesion_planes(phantom)[1] + 2]
    assert only(study, tmp_path / "cut").code == "missing-slices"


@pytest.mark.parametrize("step", [1, 3, 5, 6])
@pytest.mark.parametrize("start", [LAST, LAST + 1])
def test_a_step_that_changes_beside_the_lesion(tmp_path, monkeypatch, step, start):
    study = moved(stepped(step, start))
    for image in study.images:
        # A ramp shows where each plane of the image was taken from.
        image.RescaleIntercept = float(image.ImagePositionPatient[2]) * 4
        image.PixelData = bytes(len(image.PixelData))
    found = only(study, tmp_path)
    grid = found.image.grid
    assert (found.region.mask.sum(), grid.spacing[2]) == (PHANTOM.mask.sum(), 2.5)
    assert "step between slices changes" in found.notes[0]
    assert not found.settled
    decoded, pixels = [], Slice.pixels
    monkeypatch.setattr(Slice, "pixels", lambda s, *a: decoded.append(s.uid) or pixels(s, *a))
    heights = grid.origin[2] + 2.5 * np.arange(LAST - FIRST + 6)
    assert found.image.voxels()[:, 0, 0] == pytest.approx(heights * 4, abs=0.5)
    assert len(decoded) <= len(heights) + 3


def test_a_changed_step_is_carried_through_the_whole_series(tmp_path):
    moved(stepped(6, LAST + 5)).write(tmp_path)
    ((seg, slices),) = discover([tmp_path]).cases.items()
    for margin in (Margin(2, 3), Margin(2, 3, 12), None):
        (found,) = locate(seg, slices, margin).placements.values()
        assert np.array_equal(values(found), PHANTOM.voxels[PHANTOM.mask])
        assert bool(found.notes) == (margin != Margin(2, 3))


def test_a_step_that_changes_within_the_lesion(tmp_path):
    refusal = only(moved(stepped(6, FIRST + 4)), tmp_path)
    assert (refusal.code, isinstance(refusal, Incomplete)) == ("irregular-series", False)


@pytest.mark.parametrize("lost", [[LAST + 2], [FIRST + 3], [LAST + 1, LAST + 3], [FIRST - 1]])
def test_a_seg_that_was_drawn_on_a_series_with_a_hole(tmp_path, lost):
    images = [image for z, image in enumerate(moved(tilt(0)).images) if z not in lost]
    study = Study(images, segmentation(images, [np.delete(PHANTOM.mask, lost, axis=0)]))
    assert only(study, tmp_path).code == "missing-slices"


@pytest.mark.parametrize("seed", range(6))
def test_arrival_order_never_changes_a_settled_result(tmp_path, seed):
    study = moved(
        tilt(12) + (stepped(6) + stepped(6)[:, [0, 2, 1]] * np.tan(np.radians(12))) * (seed % 2)
    )
    own = slice(FIRST, LAST + 1)
    seg = segmentation(study.images[own], [PHANTOM.mask[own]])
    replace(study, seg=seg).write(tmp_path)
    ((path, slices),) = discover([tmp_path]).cases.items()
    engine = Request.of(features=["wavelet-HHH_firstorder_Mean"]).open()
    order = np.random.default_rng(seed).permutation(len(slices))
    (whole,) = locate(path, slices, engine.margin).placements.values()
    for count in range(len(slices) + 1):
        location = locate(path, [slices[n] for n in order[:count]], engine.margin)
        (found,) = list(location.placements.values()) or [location.refusal]
        if isinstance(found, Exception):
            assert isinstance(found, Incomplete)
        elif location.settled or count == len(slices):
            assert engine.measure(found.image, found.region) == engine.measure(
                whole.image, whole.region
            )
    assert location.settled == (seed % 2 == 0)
