"""A model of several images: the service waits for a missing one, and refuses a doubtful one."""

import copy

import pytest
from pydicom import dcmread, uid

from nacrad.phantom.mr_anatomy import for_mr
from nacrad.phantom.mr_study import MrStudy
from nacrad.phantom.patient import Patient
from support import reports
from support.command import nacrad
from support.network import case, until

PARAMETERS = """
featureClass: {firstorder: [Mean, Variance]}
images:
  main: {sequence: dce, phase: 1}
  t2: {sequence: t2}
  after: {sequence: dce, phase: 1, timePoint: post-treatment, comparedWith: main}
"""


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("roles")
    (folder / "p.yaml").write_text(PARAMETERS)
    for command in [
        ("phantoms", "--modality", "MR", "--time-points", 2, "--count", 16, "--out", folder / "in"),
        ("extract", folder / "in", "--params", folder / "p.yaml", "--out", folder / "t.csv"),
        ("train", folder / "t.csv", folder / "in" / "outcomes.csv", "--label", "response",
         "--confirm", "*after*", "--repeats", 1, "--jobs", 1,
         "--recipe", "logistic", "--endpoint", "Response", "--out", folder / "bundle"),
    ]:  # fmt: skip
        result = nacrad(*command)
        assert result.ok, result.err
    return folder / "bundle"


def test_each_role_is_waited_for_even_past_the_time_to_purge(bundle, serve, pacs, tmp_path):
    options, data = ("--model", bundle, "--allow-chance-level"), tmp_path / "data"
    node = serve(*options, patience_seconds=2, keep_images_days=1e-5)
    before, after = (
        MrStudy.of(for_mr(Patient.generate(0, 3)), treated) for treated in (False, True)
    )
    t2 = [image for image in before.images if "T2" in image.SeriesDescription]
    node.wait_for("Ready")
    node.send([before.seg, *(image for image in before.images if image not in t2)])
    node.wait_for("Case 1 is waiting: The patient has no two segmented studies")
    assert reports.codes(pacs.next()) == ["missing-role"]
    node.send([*after.images, after.seg])
    node.wait_for("Case 2 is waiting: The pre-treatment sequence t2")
    node.send(t2)
    until(lambda: {case(data, number)["state"] for number in (1, 2)} == {"predicted"})

    before.write(tmp_path / "in" / "before")
    after.write(tmp_path / "in" / "after")
    assert nacrad("predict", tmp_path / "in", *options, "--out", tmp_path / "out").ok
    expected = {r.StudyInstanceUID: r for r in map(dcmread, tmp_path.glob("out/*[0-9].dcm"))}
    for number, study in enumerate((before, after), 1):
        report = dcmread(case(data, number)["results"][-1]["report"])
        assert report.StudyInstanceUID == study.seg.StudyInstanceUID
        assert reports.probabilities(report) == reports.probabilities(
            expected[before.seg.StudyInstanceUID]
        )
        assert any("before and after treatment" in text for text in reports.texts(report))
        assert reports.volumes(report) == reports.volumes(expected[report.StudyInstanceUID])
    until(lambda: len(list(data.glob("spool/*/*"))) == 2)


def test_a_second_series_that_fits_a_role_withdraws_the_prediction(bundle, serve, pacs, tmp_path):
    node, data = serve("--model", bundle, "--allow-chance-level"), tmp_path / "data"
    before, after = (
        MrStudy.of(for_mr(Patient.generate(0, 3)), treated) for treated in (False, True)
    )
    node.send([*before.images, *after.images, before.seg, after.seg])
    assert reports.probabilities(pacs.next())
    twin, series = (
        copy.deepcopy([i for i in before.images if "T2" in i.SeriesDescription]),
        uid.generate_uid(),
    )
    for image in twin:
        image.SeriesInstanceUID, image.SOPInstanceUID = series, uid.generate_uid()
    node.send(twin)
    until(lambda: case(data, 1)["codes"] == case(data, 2)["codes"] == ["ambiguous-role"])
