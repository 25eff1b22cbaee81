import csv

import pytest

from nacrad import Refusal
from nacrad.bundle.archive import read_archive, write_archive
from nacrad.bundle.model import Model
from nacrad.bundle.servable import obstacles
from support.cohorts import QUICKLY, figures
from support.command import nacrad

PARAMETERS = """
featureClass: {firstorder: [Mean, Variance]}
regions: [band:10]
images:
  main: {sequence: dce, phase: 1}
  t2: {sequence: t2, setting: {normalize: true}}
  after: {sequence: dce, phase: 1, timePoint: post-treatment, comparedWith: main}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("roles")
    (folder / "roles.yaml").write_text(PARAMETERS)
    cohort, table = folder / "cohort", folder / "features.csv"
    made = nacrad("phantoms", "--modality=MR", "--time-points=2", "--count=14", "--out", cohort)
    assert made.ok, made.err
    made = nacrad("extract", cohort, "--params", folder / "roles.yaml", "--jobs=1", "--out", table)
    assert made.ok, made.err
    described = "--label=response", "--endpoint=Response", "--confirm=*"
    figures("train", table, cohort / "outcomes.csv", *described, *QUICKLY, "--out", folder / "b")
    return folder


def test_images_and_inputs_are_declared_by_role(folder):
    manifest = Model.load(folder / "b").manifest
    assert obstacles(manifest) == []
    assert {
        n: (i.modality, i.sequence, i.phase, i.time_point) for n, i in manifest.images.items()
    } == {
        "main": ("MR", "dce", "1", "pre-treatment"),
        "after": ("MR", "dce", "1", "post-treatment"),
        "t2": ("MR", "t2", None, "pre-treatment"),
    }
    inputs = {item.name: item for item in manifest.variants[0].inputs}
    item = inputs["delta-after_band-10mm_original_firstorder_Mean"]
    assert (item.image, item.is_delta) == ("after", True)
    assert (item.region, item.feature) == ("band-10mm", "original_firstorder_Mean")
    header = next(csv.reader((folder / "features.csv").read_text().splitlines()))
    assert manifest.measurable_features() == {n: n for n in header if "_firstorder_" in n}


def test_the_reports_say_that_it_needs_a_scan_after_treatment(folder):
    for name in ("report.txt", "report.html"):
        assert "need a scan after treatment" in (folder / "b" / name).read_text()


def test_the_replay_notices_a_change_to_one_role(folder, tmp_path):
    archive = read_archive(folder / "b")
    archive.manifest.images["main"].parameters["images"]["t2"]["setting"] = {}
    write_archive(tmp_path / "b", archive.manifest, archive.files)
    with pytest.raises(Refusal, match=r"role-t2_.*reference-mismatch"):
        Model.load(tmp_path / "b")
