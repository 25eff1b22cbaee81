"""A lesion stored in many ways gives the same features, or a refusal."""

import copy
import random
from dataclasses import replace

import highdicom as hd
import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import uid

import nacrad
from nacrad.imaging.dicom.slices import Slice, read_slices
from support.features import assert_same, itk_pair, of_row
from support.studies import lesion_planes, outcomes, segmentation, small

PHANTOM, _STUDY = small()
FIRST, LAST = lesion_planes(PHANTOM)
AT_3_MM = {"setting": {"resampledPixelSpacing": [3, 3, 3]}}


@pytest.fixture
def study():
    return copy.deepcopy(_STUDY)


@pytest.fixture
def same(tmp_path):
    def check(study):
        (row,) = outcomes(study, tmp_path)
        assert not isinstance(row, nacrad.Refusal), str(row)
        assert_same(of_row(row), nacrad.extract(*itk_pair(PHANTOM)))

    return check


@pytest.fixture
def refused(tmp_path):
    return lambda study, params=None: [
        getattr(outcome, "code", "measured") for outcome in outcomes(study, tmp_path, params)
    ]


def frames(seg):
    return seg.PerFrameFunctionalGroupsSequence


def shift(dataset, by):
    dataset.ImagePositionPatient = np.add(dataset.ImagePositionPatient, by).round(6).tolist()


def forget_instances(seg):
    del seg.ReferencedSeriesSequence[0].ReferencedInstanceSequence, seg.SourceImageSequence
    for frame in frames(seg):
        del frame.DerivationImageSequence


def test_any_file_order_and_instance_number(study, same):
    random.Random(0).shuffle(study.images)
    for image in study.images:
        image.InstanceNumber = 1
    same(study)


def test_only_the_lesion_and_its_halo_are_decoded(study, same, monkeypatch):
    decoded, pixels = [], Slice.pixels
    monkeypatch.setattr(Slice, "pixels", lambda s, *a: decoded.append(s.uid) or pixels(s, *a))
    same(study)
    assert sorted(decoded) == sorted(i.SOPInstanceUID for i in study.images[FIRST - 2 : LAST + 4])


@pytest.mark.parametrize("seed", range(12))
def test_frames_in_any_order_orientation_and_extent(study, same, seed):
    rng = np.random.default_rng(seed)
    mask, steps = PHANTOM.mask[:, 3:-2, 1:], np.diag(PHANTOM.grid.spacing)[::-1]
    origin = PHANTOM.grid.origin + 3 * steps[1] + steps[2]
    for axis in np.flatnonzero(rng.random(3) < 0.5):
        origin = origin + (mask.shape[axis] - 1) * steps[axis]
        mask, steps[axis] = np.flip(mask, axis), -steps[axis]
    if seed % 2:
        mask, steps = mask.transpose(0, 2, 1), steps[[0, 2, 1]]
    lengths, order = np.linalg.norm(steps, axis=1), rng.permutation(len(mask))
    seg = segmentation(
        study.images,
        [mask[order]],
        kind=["BINARY", "FRACTIONAL", "LABELMAP"][seed % 3],
        plane_orientation=hd.PlaneOrientationSequence(
            "PATIENT", [*steps[2] / lengths[2], *steps[1] / lengths[1]]
        ),
        plane_positions=[hd.PlanePositionSequence("PATIENT", origin + z * steps[0]) for z in order],
        pixel_measures=hd.PixelMeasuresSequence(lengths[1:], 2.5, 2.5),
        omit_empty_frames=seed < 6,
    )
    same(replace(study, seg=seg))


def test_without_a_series_reference(study, same):
    del study.seg.ReferencedSeriesSequence
    same(study)


def test_by_frame_of_reference_alone(study, same, refused):
    forget_instances(study.seg)
    del study.seg.ReferencedSeriesSequence
    same(study)
    study.images[0].SeriesInstanceUID = uid.generate_uid()
    assert refused(study) == ["ambiguous-images"]


def test_a_sibling_series_is_no_stand_in(study, refused):
    for image in study.images:
        image.SeriesInstanceUID, image.SOPInstanceUID = "1.2.3", uid.generate_uid()
    assert refused(study) == ["missing-images"]


def test_slope_and_intercept_that_differ_by_slice(study, same):
    for z, image in enumerate(study.images):
        image.RescaleSlope, image.RescaleIntercept = 0.5, -20000 - z
        stored = (PHANTOM.voxels[z].astype(int) + 20000 + z) * 2
        image.set_pixel_data(stored.astype("u2"), "MONOCHROME2", 16, generate_instance_uid=False)
    same(study)


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.JPEGLSLossless, uid.JPEG2000Lossless])
def test_lossless_compression(study, same, syntax):
    for image in study.images:
        image.compress(syntax, generate_instance_uid=False)
    same(study)


def test_a_localizer_in_the_series(study, same):
    scout = copy.deepcopy(study.images[FIRST])
    scout.SOPInstanceUID, scout.ImageType = uid.generate_uid(), ["ORIGINAL", "PRIMARY", "LOCALIZER"]
    study.images.append(scout)
    same(study)


def test_two_phases_in_one_series(study, same, refused):
    for image in copy.deepcopy(study.images):
        image.SOPInstanceUID, image.AcquisitionNumber = uid.generate_uid(), 2
        image.RescaleIntercept = -900
        study.images.insert(0, image)
    same(study)
    forget_instances(study.seg)
    assert refused(study) == ["ambiguous-images"]


@pytest.mark.parametrize("lost", [FIRST - 2, FIRST, FIRST + 3, LAST + 3])
@pytest.mark.parametrize("references", [True, False])
def test_a_slice_missing_in_the_lesion_or_its_halo(study, refused, lost, references):
    del study.images[lost]
    if not references:
        forget_instances(study.seg)
    assert refused(study) == ["missing-slices"]


@pytest.mark.parametrize("kept", [slice(None, None, 2), slice(LAST), slice(LAST + 2)])
def test_a_thinned_or_cut_series(study, refused, kept):
    assert refused(replace(study, images=study.images[kept])) == ["missing-slices"]


@pytest.mark.parametrize("replaced", [FIRST + 3, LAST + 1])
def test_another_phase_is_no_stand_in(study, refused, replaced):
    study.images[replaced].SOPInstanceUID = uid.generate_uid()
    assert refused(study) == ["missing-slices"]


def test_thicker_frames_and_thinned_images_without_a_stated_spacing(study, refused, tmp_path):
    thick = segmentation(study.images[::2], [PHANTOM.mask[::2]])
    single = segmentation(study.images[13:14], [PHANTOM.mask[13:14]])
    for seg, thickness in ((thick, 5), (single, 2.5)):
        measures = seg.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
        measures.SliceThickness, measures.SpacingBetweenSlices = thickness, None
    assert refused(replace(study, images=study.images[1::2], seg=single)) == ["missing-slices"]
    (row,) = outcomes(replace(study, seg=thick), tmp_path)
    assert row["original_shape_VoxelVolume"] == pytest.approx(PHANTOM.mask[::2].sum() * 6.6)


def test_without_ids_the_names_must_agree(study, refused):
    for dataset in (*study.images, study.seg):
        dataset.PatientID = ""
    assert refused(study) == ["measured"]
    study.seg.PatientName = "Someone^Else"
    assert refused(study) == ["different-patients"]


def test_a_lesion_on_one_slice(study, refused, tmp_path):
    seg = segmentation(study.images[13:14], [PHANTOM.mask[13:14]])
    assert refused(replace(study, images=study.images[1::2], seg=seg)) == ["missing-slices"]
    (row,) = outcomes(replace(study, seg=seg), tmp_path)
    assert row["original_shape_VoxelVolume"] == pytest.approx(PHANTOM.mask[13].sum() * 3.3)


def test_a_far_slice_matters_only_for_resampling(study, same, refused):
    del study.images[1]
    same(study)
    assert refused(study, AT_3_MM) == ["missing-slices"]


def test_an_origin_that_is_off_by_rounding(study, same):
    for frame in frames(study.seg):
        shift(frame.PlanePositionSequence[0], 1e-5)
    same(study)


@pytest.mark.parametrize("by", [(0, 0, 500), (500, 0, 0)])
def test_a_misplaced_mask(study, refused, by):
    for frame in frames(study.seg):
        shift(frame.PlanePositionSequence[0], by)
    assert refused(study) == ["misplaced-outline"]
    for frame in frames(study.seg):
        del frame.DerivationImageSequence
    assert refused(study) == ["mask-off-grid"]


@pytest.mark.parametrize(
    ("keyword", "value", "code"),
    [
        ("PatientID", "someone else", "different-patients"),
        ("FrameOfReferenceUID", "1.2.3", "different-frames"),
        ("RescaleIntercept", None, "no-rescale"),
        ("RescaleType", "MGML", "no-rescale"),
        ("PixelData", b"\0\0", "unreadable-file"),
    ],
)
def test_a_bad_slice(study, refused, keyword, value, code):
    setattr(study.images[FIRST], keyword, value)
    assert refused(study) == [code]


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda seg: {"PixelData": seg.PixelData[:-2]}, "unreadable-file"),
        (lambda seg: {"PixelData": bytes(len(seg.PixelData))}, "empty-segment"),
        (lambda seg: {"Rows": 60000}, "too-large"),
        (lambda seg: {"NumberOfFrames": 10**9}, "too-large"),
    ],
)
def test_a_bad_segmentation(study, refused, change, code):
    study.seg.update(change(study.seg))
    assert refused(study) == [code]


def test_segments_are_never_merged(study, tmp_path):
    upper, speck = PHANTOM.mask.copy(), np.zeros_like(PHANTOM.mask)
    upper[: FIRST + 4], speck[5, 5, 5] = False, True
    seg = segmentation(study.images, [upper, speck, PHANTOM.mask])
    first, second, third = outcomes(replace(study, seg=seg), tmp_path)
    volumes = [row["original_shape_VoxelVolume"] / (1.2 * 1.1 * 2.5) for row in (first, third)]
    assert volumes == pytest.approx([upper.sum(), PHANTOM.mask.sum()])
    assert second.code == "lesion-too-small"


def test_a_lesion_at_the_end_of_the_series_wraps_as_the_volume_does(study, tmp_path):
    mask = np.roll(PHANTOM.mask, -FIRST, axis=0)
    (row,) = outcomes(replace(study, seg=segmentation(study.images, [mask])), tmp_path)
    assert_same(of_row(row), nacrad.extract(*itk_pair(replace(PHANTOM, mask=mask))))


@pytest.mark.parametrize("dtype", ["u2", "i2"])
@pytest.mark.parametrize("bits", [12, 16])
@pytest.mark.parametrize("rescale", [(1, 0), (1, -1024), (1, 5), (2, -1024), (0.5, 0), (1, -0.5)])
def test_pixel_type_is_that_of_simpleitk(study, tmp_path, dtype, bits, rescale):
    image = study.images[0]
    image.set_pixel_data(np.ones((4, 4), dtype), "MONOCHROME2", bits)
    image.RescaleSlope, image.RescaleIntercept = rescale
    image.save_as(path := tmp_path / "slice.dcm", enforce_file_format=True)
    assert read_slices(path)[0].pixel_type() == sitk.GetArrayFromImage(sitk.ReadImage([path])).dtype
