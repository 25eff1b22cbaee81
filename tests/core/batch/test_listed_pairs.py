"""Images and masks of different formats, as a manifest or --mask pairs them."""

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import uid

from nacrad.batch.case_sources import find_cases
from nacrad.batch.table import case_rows
from nacrad.features.api import Request
from nacrad.imaging.geometry.itk import to_itk
from nacrad.phantom.study import Study
from support.encodings import as_enhanced, as_rtstruct
from support.studies import outcomes, segment, segmentation, small

PARAMETERS = {"featureClass": {"firstorder": ["Mean"], "glcm": ["Contrast"]}}
MEAN = "original_firstorder_Mean"


def measured(path, mask=None, parameters=PARAMETERS):
    cases, failures = find_cases([path], mask)
    return failures + [row for case in cases for row in case_rows(Request.of(parameters), case)]


def listed(folder, parameters=PARAMETERS, **cells):
    (folder / "cases.csv").write_text(f"{','.join(cells)}\n{','.join(cells.values())}\n")
    (outcome,) = measured(folder / "cases.csv", None, parameters)
    return outcome


def mask_of(phantom):
    return to_itk(phantom.mask.astype(np.uint8), phantom.grid)


def corner_of(phantom):
    corner = np.zeros_like(phantom.mask)
    corner[3:6, 2:6, 2:7] = True
    return corner


def test_label_chooses_a_segment(tmp_path):
    phantom, study = small()
    masks, names = [phantom.mask, corner_of(phantom)], [segment("Tumour a"), segment("Tumour b")]
    Study(study.images, segmentation(study.images, masks, names)).write(tmp_path)
    for label in ("2", "2.0", "tumour B"):
        row = listed(tmp_path, Image="ct", Mask="seg.dcm", Label=label)
        assert row["segment_number"] == 2
        assert row[MEAN] == pytest.approx(phantom.voxels[masks[1]].mean())
    refusal = listed(tmp_path, Image="ct", Mask="seg.dcm", Label="3")
    assert "fits none of the outlined segments: 1 (Tumour a), 2 (Tumour b)" in refusal.cause


@pytest.mark.parametrize("orientation", ["LPS", "RAS", "PIR", "ILA"])
def test_a_dicom_series_with_a_nifti_mask_equals_its_seg(tmp_path, orientation):
    phantom, study = small()
    (expected,) = outcomes(study, tmp_path, PARAMETERS)
    sitk.WriteImage(sitk.DICOMOrient(mask_of(phantom), orientation), tmp_path / "mask.nii.gz")
    row = listed(tmp_path, Image="ct", Mask="mask.nii.gz")
    assert measured(tmp_path / "ct", tmp_path / "mask.nii.gz") == [row]
    own = {"segmentation", "segment_label", "side", "body_site"}
    assert {name for name in expected if row[name] != expected[name]} <= own


def test_one_multi_frame_file_is_a_series(tmp_path):
    phantom, study = small()
    as_enhanced(study).write(tmp_path)
    sitk.WriteImage(mask_of(phantom), tmp_path / "mask.nrrd")
    for mask in ("mask.nrrd", "seg.dcm"):
        row = listed(tmp_path, Image="ct/0001.dcm", Mask=mask)
        assert row["modality"] == "CT"
        assert row[MEAN] == pytest.approx(phantom.voxels[phantom.mask].mean())


@pytest.mark.parametrize("shift", [(0.5, 0, 0), (0, 0, 1.2), (0, 0, 250), (1200, 0, 0)])
def test_a_mask_of_another_grid_is_not_laid_on_a_series(tmp_path, shift):
    phantom, study = small()
    study.write(tmp_path)
    mask = mask_of(phantom)
    mask.SetOrigin(np.add(mask.GetOrigin(), shift).tolist())
    sitk.WriteImage(mask, tmp_path / "mask.nii")
    assert listed(tmp_path, Image="ct", Mask="mask.nii").code == "mask-off-grid"


def test_a_mask_that_fits_two_series(tmp_path):
    phantom, study = small()
    study.write(tmp_path / "a")
    as_enhanced(study).write(tmp_path / "b")
    sitk.WriteImage(mask_of(phantom), tmp_path / "mask.nii")
    assert listed(tmp_path, Image=".", Mask="mask.nii").code == "ambiguous-images"


def test_a_nifti_image_with_a_dicom_segmentation(tmp_path):
    phantom, study = small()
    study.write(tmp_path)
    sitk.WriteImage(to_itk(phantom.voxels, phantom.grid), tmp_path / "image.nii")
    assert listed(tmp_path, Image="image.nii", Mask="seg.dcm").code == "mixed-formats"


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({}, None),
        ({"PatientID": "another"}, "different-patients"),
        ({"FrameOfReferenceUID": "1.2.3"}, "different-frames"),
    ],
)
def test_an_rtstruct_listed_with_a_renamed_series(tmp_path, changes, code):
    phantom, study = small()
    study = as_rtstruct(study, phantom)
    for number, image in enumerate(study.images):
        image.SeriesInstanceUID = "1.2.4"
        image.SOPInstanceUID = uid.generate_uid(entropy_srcs=[str(number)])
        image.update(changes)
    assert outcomes(study, tmp_path)[0].code == "missing-images"
    outcome = listed(tmp_path, Image="ct", Mask="seg.dcm", Label="4")
    if code:
        assert outcome.code == code
    else:
        assert outcome[MEAN] == pytest.approx(phantom.voxels[phantom.mask].mean())


@pytest.mark.parametrize("image", ["ct", "image.nrrd"])
def test_the_layer_comes_from_the_manifest_or_the_parameters(tmp_path, image):
    phantom, study = small()
    study.write(tmp_path)
    layers = [phantom.mask, corner_of(phantom)]
    mask = sitk.Compose([to_itk(layer.astype(np.uint8), phantom.grid) for layer in layers])
    sitk.WriteImage(mask, tmp_path / "mask.seg.nrrd")
    sitk.WriteImage(to_itk(phantom.voxels, phantom.grid), tmp_path / "image.nrrd")
    first, second = (pytest.approx(phantom.voxels[layer].mean()) for layer in layers)
    cells, chosen = {"Image": image, "Mask": "mask.seg.nrrd"}, {"setting": {"label_channel": 1}}
    assert listed(tmp_path, **cells)[MEAN] == first
    assert listed(tmp_path, **cells, Label_channel="1")[MEAN] == second
    assert listed(tmp_path, PARAMETERS | chosen, **cells)[MEAN] == second
    assert listed(tmp_path, PARAMETERS | chosen, **cells, Label_channel="0")[MEAN] == first
    assert "has no layer 2" in listed(tmp_path, **cells, Label_channel="2").cause
