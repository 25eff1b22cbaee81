"""A tumour in each breast gives a result for each, from the report to the training table."""

import json

import pytest
from pydicom.sr.codedict import codes

from nacrad.tables.table import read_table
from support import reports
from support.analyses import bilateral, outlined, unnamed
from support.cohorts import assembled
from support.command import TIMEOUT, nacrad
from support.network import case, password, until
from support.studies import everything, segment, segmentation

VALUES = {"pr": "neg", "her2": "pos", "grade": 3, "nodal_status": 1, "tumour_size": 25}


@pytest.mark.parametrize("purged", [False, True])
def test_each_breast_gets_its_own_result_values_and_outcome(serve, pacs, tmp_path, purged):
    phantom, masks = bilateral()
    speckled = masks["left"].copy()
    speckled[2, 150, 120] = True
    study = outlined(
        phantom, [speckled, masks["right"]], [segment("Tumour", region=None), unnamed()]
    )
    node, data = serve("--model", "demo", keep_images_days=1e-6 if purged else 7), tmp_path / "data"
    node.send(everything(study))
    first = pacs.next()
    assert len(set(reports.probabilities(first))) == 2
    assert pacs.cards.get(timeout=TIMEOUT).Laterality == ""
    if purged:
        node.wait_for("Purged")

    given = [
        {
            "patient_id": study.seg.PatientID,
            "side": side,
            "values": VALUES | {"er": er},
            "outcomes": {"response": response},
        }
        for side, er, response in [("left", "positive", 0), ("right", "negative", 1)]
    ]
    assert node.api(password(data, role="clinician"), "/clinical", given)[0] == 200
    second = pacs.next()
    assert reports.replaced(second) == first.SOPInstanceUID
    reports.assert_valid(path := data / "results" / f"{second.SOPInstanceUID}.dcm")
    record = json.loads(path.with_suffix(".json").read_text())
    by_side = {found["side"]: found["prediction"] for found in record["segments"]}
    assert {side: found["clinical"]["er"] for side, found in by_side.items()} == {
        "left": 1,
        "right": 0,
    }

    groups = [
        i for i in reports.items(second) if i.ConceptNameCodeSequence[0].CodeValue == "125007"
    ]
    for group in groups:
        coded = [
            i.ConceptCodeSequence[0].CodeValue
            for i in reports.items(group)
            if i.ValueType == "CODE"
        ]
        found = by_side["left" if codes.SCT.Left.value in coded else "right"]
        stated = [reports.numbers(group, code)[0] for code in ("range-low", "122157", "range-high")]
        assert stated == pytest.approx([found["range"][0], found["probability"], found["range"][1]])
    assert len(groups) == 2

    def scored():
        found = {score["side"]: score["probability"] for score in case(data, 1)["scores"]}
        return found == {side: pytest.approx(p["probability"]) for side, p in by_side.items()}

    until(scored)
    shown = case(data, 1)
    assert {found["side"] for found in shown["results"][-1]["predictions"]} == {"left", "right"}
    assert {entry["unused"] for entry in shown["clinical"]} == {None}
    figures = json.loads(nacrad("model", "show", "--json", "--data", data).out)["outcomes"][
        "unseen"
    ]
    assert (figures["patients"], figures["positives"]) == (2, 1)

    out = tmp_path / "e.csv"
    assert nacrad("cases", "export", "--out", out, "--data", data).ok
    table = read_table(out).columns
    assert [table[name] for name in ("side", "er", "response")] == [
        ["left", "right"],
        ["positive", "negative"],
        ["0", "1"],
    ]
    assert float(table["original_shape_VoxelVolume"][0]) == pytest.approx(
        masks["left"].sum() * phantom.grid.spacing[0] ** 2 * 2.5
    )
    # Training takes one lesion for each patient, with that breast's own values.
    assert assembled([out], None, clinical=["er"]).values["er"].tolist() == [1]


def test_a_lesion_outside_the_breasts_is_neither_exported_nor_trained_on(serve, pacs, tmp_path):
    phantom, masks = bilateral()
    lung = phantom.mask & False
    lung[10:26, 110:134, 54:78] = True
    described = [segment(label, region=None) for label in ("Tumour 1", "Tumour 2")]
    study = outlined(phantom, [lung, masks["left"]], described)
    serve().send(everything(study))
    pacs.next()
    for options in [(), ("--site", "breast")]:
        command = "cases", "export", "--out", tmp_path / "e.csv", "--data", tmp_path / "data"
        assert nacrad(*command, *options).ok
        assert read_table(tmp_path / "e.csv").columns["body_site"] == ["breast"]

    study.write(tmp_path / "in")
    assert nacrad("extract", tmp_path / "in", "--out", tmp_path / "t.csv").ok
    assert read_table(tmp_path / "t.csv").columns["body_site"] == ["other", "breast"]
    for site in (None, "breast"):
        cohort = assembled([tmp_path / "t.csv"], None, site=site)
        assert (cohort.patients.cells("segment_number"), cohort.organ()) == (["2"], "breast")


def test_predict_uses_a_value_for_two_breasts_only_if_it_names_its_side(tmp_path):
    phantom, masks = bilateral()
    study = outlined(phantom, [masks["left"]], [unnamed()])
    study.write(tmp_path / "in")
    segmentation(study.images, [masks["right"]], [unnamed()]).save_as(tmp_path / "in" / "2.dcm")

    def lesions(out, *values):
        options = [f"--clinical={value}" for value in values]
        nacrad("predict", tmp_path / "in", "--model=ispy2-clinical", *options, "--out", out)
        found = (json.loads(path.read_text())["segments"][0] for path in out.glob("*.json"))
        return {lesion["side"]: lesion for lesion in found}

    without = lesions(tmp_path / "a", "hr=pos", "her2=neg")
    assert [lesion["prediction"] for lesion in without.values()] == [None, None]
    assert "it names no side, and both breasts" in without["left"]["reason"]["cause"]
    sided = lesions(tmp_path / "b", "left:hr=pos", "left:her2=neg", "R:hr=neg", "R:her2=pos")
    assert {side: found["prediction"]["clinical"]["hr"] for side, found in sided.items()} == {
        "left": 1,
        "right": 0,
    }
