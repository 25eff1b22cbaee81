"""A SEG's references find its images, and must agree with its coordinates."""

import copy
from dataclasses import replace

import numpy as np
import pytest
from pydicom import uid

from nacrad.imaging.discovery import discover
from nacrad.imaging.geometry.volume import Margin
from nacrad.imaging.placement.pairing import source_series
from nacrad.imaging.placement.placement import place
from nacrad.imaging.segmentations.reading import read_segmentation
from nacrad.refusal import Incomplete
from nacrad_service.analysis.locate import locate
from nacrad_service.store.instance import source_of
from support.encodings import as_rtstruct, enhanced, item, refer_to, seg_on
from support.studies import placed, segmentation, small

PHANTOM = small()[0]


@pytest.fixture
def study():
    return small()[1]


def frames(study):
    return study.seg.PerFrameFunctionalGroupsSequence


def only(study, folder):
    study.write(folder)
    (found,) = placed(folder)
    return found


def is_the_lesion(found):
    values = found.image.take(found.region.indices())[found.region.mask]
    return np.array_equal(values, PHANTOM.voxels[PHANTOM.mask])


def test_a_sound_seg_has_no_note(study, tmp_path):
    found = only(study, tmp_path)
    assert (found.notes, found.flaw, found.regridded, found.settled) == ((), None, False, True)


@pytest.mark.parametrize("is_enhanced", [False, True])
@pytest.mark.parametrize(
    "move",
    [lambda p: np.add(p, (0, 0, 2.5)), lambda p: p * (1, 1, -1), lambda p: np.add(p, (2.4, 0, 0))],
    ids=["one slice on", "mirrored", "two pixels aside"],
)
def test_frames_that_lie_elsewhere_than_their_images(study, tmp_path, move, is_enhanced):
    if is_enhanced:
        volume = enhanced(study.images)
        numbers = {image.SOPInstanceUID: n for n, image in enumerate(study.images, 1)}
        study = replace(study, images=[volume], seg=refer_to(study.seg, volume, numbers))
    for frame in frames(study):
        (plane,) = frame.PlanePositionSequence
        plane.ImagePositionPatient = move(np.array(plane.ImagePositionPatient)).round(4).tolist()
    refusal = only(study, tmp_path)
    assert (refusal.code, isinstance(refusal, Incomplete)) == ("misplaced-outline", False)


@pytest.mark.parametrize("step", [0.5, 1, 2.5, 5])
@pytest.mark.parametrize("choose", [np.round, np.floor])
def test_a_seg_on_its_own_grid_may_name_nearby_images(study, tmp_path, step, choose):
    other = small(shape=(int(55 / step), 40, 40), spacing=(1, 1, step))[0]
    origin = tuple(np.add(other.grid.origin, (0, 0, 0.4)))
    study = replace(
        study, seg=seg_on(study.images, replace(other, grid=replace(other.grid, origin=origin)))
    )
    for frame in frames(study):
        z = PHANTOM.grid.indices(np.array(frame.PlanePositionSequence[0].ImagePositionPatient))[0]
        source = item(ReferencedSOPInstanceUID=study.images[int(choose(z))].SOPInstanceUID)
        frame.DerivationImageSequence = [item(SourceImageSequence=[source])]
    assert only(study, tmp_path).resampled


def test_images_named_only_at_the_top_level(study, tmp_path):
    del study.seg.ReferencedSeriesSequence
    for frame in frames(study):
        del frame.DerivationImageSequence
    siblings = copy.deepcopy(study.images)
    for image in siblings:
        image.SeriesInstanceUID, image.SOPInstanceUID = "1.2.3", uid.generate_uid()
        image.RescaleIntercept = -900
    assert is_the_lesion(only(replace(study, images=siblings + study.images), tmp_path))
    # The service offers every series in the frame of reference, as its slices arrive.
    source = source_of(study.seg)
    assert (source.source_key, source.source_is_series) == (study.seg.FrameOfReferenceUID, False)
    ((seg, slices),) = discover([tmp_path]).cases.items()
    for count in range(len(siblings), len(slices), 5):
        location = locate(seg, slices[:count], Margin(2, 3))
        assert not location.settled
    assert locate(seg, slices[: len(siblings)], Margin(2, 3)).lacking.code == "missing-images"
    assert locate(seg, slices, Margin(2, 3)).settled


def test_a_fractional_seg_of_zeros_and_ones(study, tmp_path):
    seg = segmentation(study.images, [PHANTOM.mask], kind="FRACTIONAL")
    inside = (seg.pixel_array > 0).astype(np.uint8)
    seg.PixelData = inside.tobytes()
    found = only(replace(study, seg=seg), tmp_path)
    assert is_the_lesion(found)
    assert "only 0 and 1" in found.notes[0]
    seg.PixelData = (inside * 254 + 1).tobytes()
    assert is_the_lesion(only(replace(study, seg=seg), tmp_path))
    seg.PixelData = (inside * 100).tobytes()
    assert "half of its stated maximum" in only(replace(study, seg=seg), tmp_path).cause


def test_a_segmentation_without_its_references_is_placed_by_its_frame(study, tmp_path):
    as_rtstruct(study, PHANTOM).write(tmp_path)
    ((seg, slices),) = discover([tmp_path]).cases.items()
    renamed = [replace(s, series_uid="1.2", uid=f"1.2.{n}") for n, s in enumerate(slices)]
    none = frozenset()
    bare = replace(read_segmentation(seg), series_uids=none, listed_uids=none, drawn_on=none)
    (segment,) = bare.outlines
    assert is_the_lesion(place(bare, segment, source_series(bare, renamed), Margin(2, 3)))
