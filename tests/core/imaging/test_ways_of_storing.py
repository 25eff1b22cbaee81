"""However a lesion is stored, it is the same lesion in patient space."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import uid

import nacrad
from nacrad.phantom.patient import Patient
from nacrad.phantom.study import Study
from support.encodings import as_enhanced, as_rtstruct, enhanced, refer_to, restored, seg_on
from support.features import assert_same, itk_pair, of_row
from support.studies import assert_same_in_patient_space, outcomes, placed, small, whole_mask

PATIENT = Patient.generate(7, 1)
PHANTOM = small(shape=(24, 37, 43))[0]
# A hole, and an island.
PHANTOM.mask[11:14, 17:20, 20:23], PHANTOM.mask[12, 4:6, 4:7] = False, True
MENDED = replace(PHANTOM, mask=PHANTOM.mask.copy())
MENDED.mask[12, 4:6, 4:7] = False
ORDERS = list(itertools.permutations(range(3)))


def random_flips(random):
    return tuple(np.flatnonzero(random.random(3) < 0.5).tolist())


def recode(dataset, syntax):
    if syntax.is_compressed:
        plugin = "pydicom" if syntax == uid.RLELossless else ""
        dataset.compress(syntax, encoding_plugin=plugin, generate_instance_uid=False)
    dataset.file_meta.TransferSyntaxUID = syntax


@pytest.mark.parametrize("seed", range(48))
def test_any_orientation_frame_order_encoding_and_syntax(tmp_path, seed):
    random = np.random.default_rng(seed)
    tilt = sitk.VersorTransform((0.6, 0, 0.8), random.choice([0, 0.3])).GetMatrix()
    truth = replace(PHANTOM, grid=replace(PHANTOM.grid, direction=tilt))
    order = ORDERS[random.integers(6)]
    stored = restored(truth, order, random_flips(random))
    study = Study.of(PATIENT, stored)
    plain = [
        uid.ImplicitVRLittleEndian,
        uid.ExplicitVRLittleEndian,
        uid.DeflatedExplicitVRLittleEndian,
    ]
    packed = [uid.RLELossless, uid.JPEGLSLossless]

    kind = ["BINARY", "FRACTIONAL", "LABELMAP", "RTSTRUCT"][seed % 4]
    if kind == "RTSTRUCT":
        study = as_rtstruct(study, stored)
    else:
        # Usually in the images' planes, but not always.
        own = (
            ORDERS[random.integers(6)]
            if seed % 3 == 0
            else (order[0], *random.permutation(order[1:]))
        )
        frames = restored(truth, own, random_flips(random))
        options = {"kind": kind, "omit_empty_frames": random.random() < 0.5}
        seg = seg_on(study.images, frames, random.permutation(len(frames.mask)), **options)
        study = replace(study, seg=seg)
        study = as_enhanced(study) if random.random() < 0.3 else study
    syntaxes = plain + packed * (kind in ("FRACTIONAL", "LABELMAP"))
    recode(study.seg, syntaxes[random.integers(len(syntaxes))])
    syntax = (plain + packed)[random.integers(5)]
    for image in study.images:
        recode(image, syntax)
    random.shuffle(study.images)

    study.write(tmp_path)
    (placement,) = placed(tmp_path)
    assert_same_in_patient_space(whole_mask(placement), itk_pair(truth)[1])
    values = placement.image.take(placement.region.indices())[placement.region.mask]
    assert sorted(values) == sorted(truth.voxels[truth.mask])


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1)])
@pytest.mark.parametrize("flips", [(0,), (1, 2), (2,), (0, 1)])
@pytest.mark.parametrize("params", [None, {"setting": {"resampledPixelSpacing": [1.7, 1.7, 1.7]}}])
def test_the_same_anatomy_stored_flipped_has_the_same_features(tmp_path, order, flips, params):
    (usual,) = outcomes(Study.of(PATIENT, PHANTOM), tmp_path / "usual", params)
    (row,) = outcomes(
        Study.of(PATIENT, restored(PHANTOM, order, flips)), tmp_path / "other", params
    )
    assert row["orientation"] == "LPS"
    assert_same(of_row(row), of_row(usual))


@pytest.mark.parametrize(
    ("spacing", "shift"),
    [
        ((1.2, 1.1, 2.5), (0.6, 0.55, 0)),
        ((1.2, 1.1, 2.5), (0, 0, 1)),
        ((0.6, 0.55, 2.5), (0, 0, 0)),
        ((2.4, 2.2, 5), (0.3, 0.2, 0.4)),
        ((1, 1, 1), (0, 0, 0)),
    ],
    ids=["half a pixel", "between slices", "finer", "coarser", "isotropic"],
)
def test_a_mask_on_another_grid_is_resampled_in_patient_space(tmp_path, spacing, shift):
    study = Study.of(PATIENT, PHANTOM)
    size = (np.array(PHANTOM.grid.shape) * PHANTOM.grid.spacing[::-1] / spacing[::-1]).astype(int)
    other = small(shape=tuple(size.tolist()), spacing=spacing)[0]
    other = replace(other, grid=replace(other.grid, origin=tuple(np.add(other.grid.origin, shift))))
    (row,) = outcomes(replace(study, seg=seg_on(study.images, other)), tmp_path)
    assert row["mask_resampled"] == "yes"
    assert row["original_shape_VoxelVolume"] == pytest.approx(
        other.mask.sum() * np.prod(spacing), rel=0.04
    )
    # ITK settles a tie by the storage order; a slight move settles it as in the patient.
    source = itk_pair(other)[1]
    source.SetOrigin(np.subtract(source.GetOrigin(), 1e-4))
    expected = sitk.Resample(source, itk_pair(PHANTOM)[1], interpolator=sitk.sitkNearestNeighbor)
    assert_same_in_patient_space(whole_mask(placed(tmp_path)[0]), expected)


def test_phases_in_one_enhanced_object(tmp_path):
    study = Study.of(PATIENT, PHANTOM)
    volume, count = enhanced(study.images, phases=2), len(study.images)
    numbers = {image.SOPInstanceUID: count + z for z, image in enumerate(study.images, 1)}
    (row,) = outcomes(Study([volume], refer_to(study.seg, volume, numbers)), tmp_path)
    assert_same(of_row(row), nacrad.extract(*itk_pair(MENDED)))
    (refusal,) = outcomes(Study([volume], refer_to(study.seg, volume)), tmp_path)
    assert refusal.code == "ambiguous-images"


def test_an_rtstruct_with_stale_references_or_missing_slices(tmp_path):
    study = as_rtstruct(Study.of(PATIENT, PHANTOM), PHANTOM)
    for image in study.images:
        image.SOPInstanceUID = uid.generate_uid()
    (row,) = outcomes(study, tmp_path / "stale")
    assert (row["segment_number"], row["is_tumour"]) == (4, "yes")
    assert_same(of_row(row), nacrad.extract(*itk_pair(MENDED)))
    del study.images[12]
    assert outcomes(study, tmp_path / "cut")[0].code == "missing-slices"


def test_positions_rounded_to_two_decimals(tmp_path):
    phantom, study = small(shape=(60, 37, 43), spacing=(1.2, 1.1, 0.625))
    for image in study.images:
        image.ImagePositionPatient = [f"{value:.2f}" for value in image.ImagePositionPatient]
    (row,) = outcomes(study, tmp_path)
    assert (row["spacing_z"], row["mask_resampled"]) == (pytest.approx(0.625, abs=1e-3), "no")
    assert row["original_firstorder_Mean"] == pytest.approx(phantom.voxels[phantom.mask].mean())


def test_contours_that_repeat_or_overlap_add_up(tmp_path):
    study = as_rtstruct(Study.of(PATIENT, PHANTOM), PHANTOM)
    solid = replace(PHANTOM, mask=small(shape=(24, 37, 43))[0].mask)
    moved = replace(solid, mask=np.roll(solid.mask, 6, axis=2))
    study.seg.ROIContourSequence[0].ContourSequence.extend(
        list(study.seg.ROIContourSequence[0].ContourSequence)
    )
    study.write(tmp_path / "twice")
    assert placed(tmp_path / "twice")[0].region.mask.sum() == PHANTOM.mask.sum()
    first, second = (as_rtstruct(study, phantom) for phantom in (solid, moved))
    first.seg.ROIContourSequence.append(second.seg.ROIContourSequence[0])
    first.write(tmp_path / "overlapping")
    assert placed(tmp_path / "overlapping")[0].region.mask.sum() == (solid.mask | moved.mask).sum()


def test_an_outline_on_every_second_slice(tmp_path):
    sparse = replace(PHANTOM, mask=PHANTOM.mask.copy())
    sparse.mask[::2] = False
    study = Study.of(PATIENT, sparse)
    for name, stored in [("seg", study), ("rtstruct", as_rtstruct(study, sparse))]:
        stored.write(tmp_path / name)
        (placement,) = placed(tmp_path / name)
        assert placement.region.mask.sum() == pytest.approx(PHANTOM.mask.sum(), rel=0.1)
        assert "filled in" in placement.notes[0]


def test_a_second_export_of_the_same_instances_and_a_listed_localizer(tmp_path):
    phantom = replace(PHANTOM, mask=np.roll(PHANTOM.mask, 6, axis=0))
    study = Study.of(PATIENT, phantom)
    study.images[0].ImageType = ["ORIGINAL", "PRIMARY", "LOCALIZER"]
    study.write(tmp_path / "first")
    for image in study.images:
        recode(image, uid.RLELossless)
    study.seg.file_meta.SourceApplicationEntityTitle = "OTHER"
    study.write(tmp_path / "second")
    (placement,) = placed(tmp_path)
    assert (placement.region.mask.sum(), placement.image.grid.shape[0]) == (phantom.mask.sum(), 23)
