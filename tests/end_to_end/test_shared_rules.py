"""The service, its export, `extract` and `train` choose the same lesion, and read values alike."""

import json
from dataclasses import replace

import numpy as np
import pytest
from pydicom.sr.codedict import codes

from nacrad import Refusal
from nacrad.features.parameters.names import VOLUME
from nacrad.phantom.patient import Patient
from nacrad.phantom.study import Study
from nacrad.tables.table import read_table
from support import reports
from support.cohorts import assembled, changed, written
from support.command import nacrad
from support.encodings import as_rtstruct
from support.network import case, password, until
from support.studies import everything, segment, segmentation, small

VOXEL = 1.2 * 1.1 * 2.5


def box(phantom, planes, rows, columns):
    mask = np.zeros_like(phantom.mask)
    mask[slice(*planes), slice(*rows), slice(*columns)] = True
    return mask


def with_tissue(phantom, mask):
    """Return a study with soft tissue under the mask, because an outline of fat is flawed."""
    tissue = np.random.default_rng(0).normal(60, 15, mask.shape).astype(phantom.voxels.dtype)
    voxels = np.where(mask, tissue, phantom.voxels)
    return Study.of(Patient.generate(7, 0), replace(phantom, voxels=voxels))


def predicted(study, folder, *options):
    study.write(folder / "in")
    result = nacrad("predict", folder / "in", "--out", folder / "out", *options)
    (record,) = (folder / "out").glob("*.json")
    return json.loads(record.read_text())["segments"], result


def extracted(folder, *options):
    nacrad("extract", folder / "in", "--out", out := folder / "table.csv", *options)
    return out


def trained_volumes(path):
    return assembled([path], None).values[VOLUME].tolist()


def test_the_largest_lesion_is_that_of_the_larger_volume_everywhere(serve, pacs, tmp_path):
    # A hollow lesion's contours enclose more area than a solid one's, but less volume.
    phantom, _ = small()
    solid = box(phantom, (8, 16), (10, 20), (28, 38))
    hollow = box(phantom, (8, 16), (8, 22), (4, 18)) & ~box(phantom, (0, 26), (9, 21), (5, 17))
    study = with_tissue(phantom, solid | hollow)
    first, second = (as_rtstruct(study, replace(phantom, mask=m)).seg for m in (hollow, solid))
    for keyword in ("StructureSetROISequence", "ROIContourSequence", "RTROIObservationsSequence"):
        item = second[keyword][0]
        setattr(item, "ROINumber" if "ROINumber" in item else "ReferencedROINumber", 99)
        first[keyword].value.append(item)
    study, volume = Study(study.images, first), pytest.approx(solid.sum() * VOXEL)

    segments, _ = predicted(study, tmp_path, "--model", "demo")
    assert [(s["reason"] or {}).get("code") == "not-the-largest" for s in segments] == [True, False]
    assert trained_volumes(extracted(tmp_path)) == [volume]
    serve().send(everything(study))
    pacs.next()
    assert nacrad("cases", "export", "--out", tmp_path / "e.csv", "--data", tmp_path / "data").ok
    assert trained_volumes(tmp_path / "e.csv") == [volume]


def test_a_small_lesion_never_stands_in_for_a_larger_one_that_is_refused(tmp_path):
    phantom, _ = small()
    first, last = np.flatnonzero(phantom.mask.any(axis=(1, 2)))[[0, -1]]
    lesser = box(phantom, (first - 1, first + 1), (2, 7), (2, 7))
    study = with_tissue(phantom, lesser)
    # The larger one lacks a slice that the lesser does not need.
    images = [image for z, image in enumerate(study.images) if z != last]
    study = Study(images, segmentation(study.images, [phantom.mask, lesser]))

    segments, _ = predicted(study, tmp_path, "--model", "demo")
    assert [s["reason"]["code"] for s in segments] == ["missing-slices", "not-the-largest"]
    with pytest.raises(Refusal, match="their largest lesion cannot be used"):
        trained_volumes(extracted(tmp_path))


def test_a_small_lesion_never_stands_in_for_a_wider_one_that_is_outlined_on_one_slice(tmp_path):
    phantom, _ = small()
    lesser, widest = box(phantom, (8, 16), (1, 9), (1, 9)), np.zeros_like(phantom.mask)
    widest[13] = phantom.mask[13]
    assert widest.sum() < lesser.sum()
    study = with_tissue(phantom, lesser)
    study = Study(study.images, segmentation(study.images, [widest, lesser]))

    segments, _ = predicted(study, tmp_path, "--model", "demo")
    assert [s["reason"]["code"] for s in segments] == ["one-slice", "not-the-largest"]
    with pytest.raises(Refusal, match="every patient is left out"):
        trained_volumes(extracted(tmp_path))


def test_a_corrected_segmentation_takes_the_place_of_a_larger_flawed_one_in_training(tmp_path):
    phantom, study = small()
    study.write(tmp_path / "in")
    flawed = phantom.mask | box(phantom, (1, 25), (1, 9), (1, 9))
    segmentation(study.images, [flawed]).save_as(tmp_path / "in" / "flawed.dcm")
    table = extracted(tmp_path)
    assert sorted(read_table(table).columns["not_scored"]) == ["", "several-lesions"]
    assert trained_volumes(table) == [pytest.approx(phantom.mask.sum() * VOXEL)]


def test_extract_follows_the_labels_of_the_settings_file(tmp_path):
    phantom, study = small()
    masks = [phantom.mask, box(phantom, (2, 24), (2, 35), (1, 8))]
    described = [segment("Segment_1", codes.SCT.Tissue), segment("Tumour clip")]
    study = Study(study.images, segmentation(study.images, masks, described))
    (config := tmp_path / "site.yaml").write_text("lesion_labels: Segment_*\nother_labels: '*clip'")

    segments, _ = predicted(study, tmp_path, "--model", "demo", "--config", config)
    assert [bool(s["prediction"]) for s in segments] == [True, False]
    table = extracted(tmp_path, "--config", config)
    assert read_table(table).columns["is_tumour"] == ["yes", "no"]
    assert trained_volumes(table) == [pytest.approx(segments[0]["measurements"]["volume_mm3"])]


def test_train_leaves_out_the_lossy_images_that_the_service_would_not_score(tmp_path):
    lossy, sound = small(1)[1], small(2)[1]
    for image in lossy.images:
        image.LossyImageCompression = "01"
    segments, _ = predicted(lossy, tmp_path, "--model", "demo")
    assert segments[0]["reason"]["code"] == "lossy-images"
    sound.write(tmp_path / "in" / "sound")
    cohort = assembled([extracted(tmp_path)], None)
    assert cohort.patients.ids == [sound.seg.PatientID]
    assert cohort.notes.left_out == {
        "their images were compressed with loss": [lossy.seg.PatientID]
    }


@pytest.mark.parametrize(("organ", "is_used"), [(codes.SCT.Lung, True), (codes.SCT.Breast, False)])
def test_the_report_and_the_case_page_agree_on_both_breasts(serve, pacs, tmp_path, organ, is_used):
    phantom, study = small()
    masks = [phantom.mask, box(phantom, (10, 14), (2, 7), (2, 7))]
    described = [segment("Tumour left"), segment("Nodule right", region=organ)]
    node, data = serve("--model", "demo"), tmp_path / "data"
    given = {
        "patient_id": study.seg.PatientID,
        "values": {"er": "pos"},
        "outcomes": {"response": 1},
    }
    assert node.api(password(data, role="clinician"), "/clinical", given)[0] == 200
    node.send([*study.images, segmentation(study.images, masks, described)])
    report = pacs.next()
    assert reports.probabilities(report)

    record = json.loads((data / "results" / f"{report.SOPInstanceUID}.json").read_text())
    assert ("er" in record["clinical"]) == is_used
    until(lambda: case(data, 1)["scores"])
    reasons = [entry["unused"] or "" for entry in case(data, 1)["clinical"]]
    assert ["both breasts" not in reason for reason in reasons] == [is_used] * 2
    shown = json.loads(nacrad("model", "show", "--json", "--data", data).out)
    assert shown["outcomes"]["unseen"]["patients"] == is_used
    assert nacrad("cases", "export", "--out", tmp_path / "e.csv", "--data", data).ok
    assert ("er" in read_table(tmp_path / "e.csv").columns) == is_used


@pytest.mark.parametrize(
    ("cell", "millimetres"),
    [("25", 25), ("2.5 cm", 25), ("8mm", 8), ("Pending", None), ("2.5", "centimetres")],
)
def test_each_way_in_reads_a_size_alike(tmp_path, cell, millimetres):
    (path,) = written(tmp_path, changed(tumour_size=lambda row: cell))
    imported = nacrad("clinical", "import", path, "--data", tmp_path / "data")
    small()[1].write(tmp_path / "in")
    given = "--clinical", f"tumour_size={cell}"
    result = nacrad("predict", tmp_path / "in", *given, "--out", tmp_path / "out")
    if isinstance(millimetres, str):
        assert millimetres in imported.err
        assert millimetres in result.err
        with pytest.raises(Refusal, match=millimetres):
            assembled([path], clinical=["tumour_size"])
        return
    (record,) = (tmp_path / "out").glob("*.json")
    stored = json.loads(record.read_text())["clinical"].get("tumour_size")
    assert (stored and int(stored.removesuffix(" mm"))) == millimetres
    shown = nacrad("clinical", "show", "000", "--data", tmp_path / "data").out
    assert (f"tumour_size  {millimetres} " in shown) == bool(millimetres)
    assert (
        assembled([path], clinical=["tumour_size"]).values.get("tumour_size", [None])[0]
        == millimetres
    )


def test_predict_takes_the_age_from_the_images_as_the_service_does(tmp_path):
    small()[1].write(tmp_path / "in")
    result = nacrad("predict", tmp_path / "in", "--clinical", "age=50", "--out", tmp_path / "out")
    assert "age comes from the images" in result.err
