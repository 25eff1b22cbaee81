import json
from dataclasses import replace

import highdicom as hd
import numpy as np
import pytest
from pydicom import dcmread
from pydicom.sr.codedict import codes

from nacrad.bundle.archive import read_archive, write_archive
from nacrad.bundle.model import Model
from support import reports
from support.command import nacrad
from support.studies import outcomes, segment, segmentation, small

RECEPTORS = ["er=neg", "PR=-", "her2=positive", "grade=3", "nodal_status=N1", "tumor_size=25"]
DEMO = ["--model", "demo"]


@pytest.fixture
def predict(tmp_path):
    def run(study, *options):
        study.write(tmp_path / "in")
        out = tmp_path / f"out{len(list(tmp_path.iterdir()))}"
        run.result = nacrad("predict", tmp_path / "in", "--out", out, *options)
        run.path = reports.only_one(out)
        return dcmread(run.path)

    return run


def with_changes(study, **attributes):
    for dataset in (*study.images, study.seg):
        for keyword, value in attributes.items():
            dataset.pop(keyword, None)
            if value is not None:
                setattr(dataset, keyword, value)
    return study


def test_the_probability_is_the_models_on_the_extracted_row(predict, tmp_path):
    phantom, study = small()
    report = predict(study, *DEMO)
    (row,) = outcomes(study, tmp_path / "again")
    expected = Model.load("demo").predict({k: v for k, v in row.items() if "original" in k})

    (group,) = hd.sr.srread(predict.path).content.get_volumetric_roi_measurement_groups()
    probability, *_ = group.get_measurements()
    assert (probability.name.value, probability.name.scheme_designator) == ("122157", "DCM")
    assert probability.value == pytest.approx(expected.probability)
    (volume,) = group.get_measurements(codes.SCT.Volume)
    assert (volume.value, volume.unit.value) == (pytest.approx(phantom.mask.sum() * 3.3), "mm3")
    assert group.referenced_segment.referenced_sop_instance_uid == study.seg.SOPInstanceUID
    assert (report.PatientID, report.StudyInstanceUID) == (row["patient_id"], row["study_uid"])
    assert report.VerificationFlag == "UNVERIFIED"
    assert predict.result.out.startswith("DEMO")
    assert report.SeriesDescription.startswith("DEMO")
    assert predict(study, *DEMO).SOPInstanceUID == report.SOPInstanceUID


def test_without_a_model_it_measures_and_keeps_the_features(predict):
    report = predict(small()[1])
    assert predict.result.ok
    assert (reports.probabilities(report), reports.codes(report)) == ([], ["no-model"])
    (kept,) = json.loads(predict.path.with_suffix(".json").read_text())["segments"]
    assert len(kept["features"]) == 851


def test_clinical_values_choose_the_variant(predict):
    study = small()[1]
    options = [part for value in RECEPTORS for part in ("--clinical", value)]
    full, partial = predict(study, *DEMO, *options), predict(study, *DEMO, *options[2:])
    assert "variant=combined" in reports.texts(full)
    assert "variant=imaging" in reports.texts(partial)
    assert full.SOPInstanceUID != partial.SOPInstanceUID


@pytest.mark.parametrize(
    ("value", "cause"),
    [("er=maybe", "not a value of er"), ("colour=red", "NAME=VALUE"), ("er=+", "several")],
)
def test_bad_clinical_values(tmp_path, value, cause):
    for number in (1, 2):
        small(number)[1].write(tmp_path / str(number))
    assert cause in nacrad("predict", tmp_path, *DEMO, "--clinical", value, "--out", tmp_path).err


def test_only_the_largest_tumour_in_the_models_organ_is_scored(predict):
    phantom, study = small()
    half, block = phantom.mask.copy(), np.ones_like(phantom.mask)
    half[:13] = False
    described = [
        segment("Breast", codes.SCT.Breast),
        segment("Small"),
        segment("Large"),
        segment("Elsewhere", region=codes.SCT.Liver),
    ]
    seg = segmentation(study.images, [block, half, phantom.mask, block], described)
    report = predict(replace(study, seg=seg), *DEMO)
    assert len(reports.probabilities(report)) == 1
    counts = [mask.sum() * 3.3 for mask in (phantom.mask, block, half, block)]
    assert reports.volumes(report) == pytest.approx(counts)
    assert reports.codes(report) == ["other-organ", "not-the-largest", "not-a-lesion"]
    reports.assert_valid(predict.path)


def test_a_sites_rules_add_and_exclude_segments(predict, monkeypatch):
    phantom, study = small()
    seg = segmentation(study.images, [phantom.mask], [segment("Segment_bed_1", codes.SCT.Tissue)])
    assert reports.codes(predict(replace(study, seg=seg), *DEMO)) == ["not-a-lesion"]
    monkeypatch.setenv("NACRAD_LESION_LABELS", "other, segment_*")
    assert reports.probabilities(predict(replace(study, seg=seg), *DEMO))
    monkeypatch.setenv("NACRAD_LESION_LABELS", "tissue")
    assert reports.probabilities(predict(replace(study, seg=seg), *DEMO))
    monkeypatch.setenv("NACRAD_OTHER_LABELS", "*_1")
    assert reports.codes(predict(replace(study, seg=seg), *DEMO)) == ["not-a-lesion"]


def test_lossy_images_and_another_modality_are_only_measured(predict):
    assert reports.codes(predict(with_changes(small()[1], LossyImageCompression="01"), *DEMO)) == [
        "lossy-images"
    ]
    study = small()[1]
    for image in study.images:
        image.SOPClassUID = image.file_meta.MediaStorageSOPClassUID = "1.2.840.10008.5.1.4.1.1.4"
        image.BodyPartExamined = "BREAST"
    report = predict(study, *DEMO)
    assert (reports.codes(report), len(reports.volumes(report))) == (["other-modality"], 1)


@pytest.mark.parametrize(
    ("trait", "value"), [("contrast", "unenhanced"), ("orientation", "PIR"), ("kind", "iodine map")]
)
def test_images_unlike_the_training_images_are_only_measured(predict, tmp_path, trait, value):
    demo = read_archive("demo")
    document = demo.manifest.model_dump()
    document["images"]["main"]["training"][trait] = [value]
    write_archive(tmp_path / "b", type(demo.manifest).model_validate(document), demo.files)
    assert reports.codes(predict(small()[1], "--model", tmp_path / "b")) == [f"other-{trait}"]


def test_a_model_at_chance_level_needs_an_override(predict, tmp_path):
    demo = read_archive("demo")
    document = demo.manifest.model_dump()
    for variant in document["variants"]:
        variant["validation"]["beats_chance"] = False
    write_archive(tmp_path / "b", type(demo.manifest).model_validate(document), demo.files)
    options = small()[1], "--model", tmp_path / "b"
    assert reports.codes(predict(*options)) == ["no-better-than-chance"]
    report = predict(*options, "--allow-chance-level")
    assert reports.probabilities(report)
    assert "This variant did no better than chance in validation." in reports.texts(report)


def test_a_refusal_is_a_valid_report_too(predict):
    report = predict(replace(small()[1], images=[]), *DEMO)
    assert not predict.result.ok
    assert predict.result.err.count("Error") == 1
    assert reports.codes(report) == ["missing-images"]
    reports.assert_valid(predict.path)


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        dict.fromkeys(["PatientName", "PatientSex", "StudyDate", "StudyID", "AccessionNumber"]),
        {
            "PatientBirthDate": "00000000",
            "ReferringPhysicianName": "a^b^c^d^e^f",
            "StudyID": "x" * 17,
        },
        {"SpecificCharacterSet": "ISO_IR 100", "StudyDescription": "é" * 64},
        {"PatientSex": "U", "PatientBirthDate": "1970"},
        {"SpecificCharacterSet": "ISO_IR 100", "PatientName": "Müller^Zoë"},
        {"SpecificCharacterSet": ["", "ISO 2022 IR 87"], "PatientName": "Yamada^Hana=山田^花"},
    ],
)
@pytest.mark.filterwarnings("ignore:Invalid value", "ignore:The value length")
def test_real_identities_give_valid_reports(predict, attributes):
    study = with_changes(small()[1], **attributes)
    report = predict(study, *DEMO)
    assert report.PatientName == study.seg.get("PatientName", "")
    assert report.SpecificCharacterSet == "ISO_IR 192"
    reports.assert_valid(predict.path)


@pytest.mark.filterwarnings("ignore:The value length")
def test_an_overlong_id_stays_as_it_is(predict):
    assert predict(with_changes(small()[1], PatientID="7" * 70)).PatientID == "7" * 70
