"""Whatever is sent, and in whatever order, the PACS ends with one current result for a lesion."""

import csv
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from pydicom import Dataset, dcmread

from support import reports
from support.analyses import bilateral, outlined
from support.command import nacrad
from support.network import case, until
from support.studies import everything, segment, segmentation, small


def at_rest(node, pacs):
    """Gives the reports that have come, and those of them that none replaces."""
    busy = """SELECT 1 FROM schedules WHERE due IS NOT NULL OR state = 'analysing'
        UNION ALL SELECT 1 FROM segmentations WHERE sender IS NOT NULL
        UNION ALL SELECT 1 FROM outbox WHERE due IS NOT NULL"""
    with closing(sqlite3.connect(node.data / "nacrad.sqlite")) as db:
        until(lambda: not db.execute(busy).fetchall())
    received = list(pacs.received.queue)
    replaced = {uid for report in received for uid in reports.predecessors(report)}
    return received, [report for report in received if report.SOPInstanceUID not in replaced]


@pytest.mark.parametrize("order", [(1, 2, 3, 4), (2, 4, 1, 3)])
def test_the_last_save_of_ohif_stands(serve, pacs, data, tmp_path, order):
    node, folder = serve(), data / "seg-viewers" / "ohif"
    node.send_files(sorted((folder / "ct").iterdir()))
    for number in order:
        assert node.send_files([folder / f"save{number}.dcm"]) == [0]
        received, (current,) = at_rest(node, pacs)
    assert reports.volumes(current) == pytest.approx([8572.5], abs=0.1)
    assert len(received) == order.index(4) + 1
    assert set(reports.predecessors(current)) == {r.SOPInstanceUID for r in received[:-1]}
    assert [r.SeriesNumber for r in received] == sorted({r.SeriesNumber for r in received})
    assert case(tmp_path / "data", dcmread(folder / "save1.dcm").SOPInstanceUID)["id"] == 1
    assert nacrad("cases", "export", "--out", tmp_path / "t.csv", "--data", tmp_path / "data").ok
    (row,) = csv.DictReader((tmp_path / "t.csv").read_text("utf-8-sig").splitlines())
    assert float(row["original_shape_VoxelVolume"]) == pytest.approx(8572.5, abs=0.1)


def test_the_missing_link_of_a_chain_joins_two_cases(serve, pacs, tmp_path):
    node, (phantom, study) = serve(), small(shape=(26, 37, 120))
    a, b, c = (segmentation(study.images, [np.roll(phantom.mask, n, 2)]) for n in (-40, 40, 0))
    for later, earlier in [(b, a), (c, b)]:
        later.SourceInstanceSequence = [Dataset()]
        later.SourceInstanceSequence[0].ReferencedSOPInstanceUID = earlier.SOPInstanceUID
    node.send([*study.images, a, c])
    assert len(at_rest(node, pacs)[1]) == 2
    node.send([b])
    received, (current,) = at_rest(node, pacs)
    assert set(reports.predecessors(current)) == {r.SOPInstanceUID for r in received[:2]}
    assert case(tmp_path / "data", study.seg.PatientID)["segmentation_uid"] == c.SOPInstanceUID


def test_each_breast_keeps_a_result_of_its_own(serve, pacs):
    node, (phantom, masks) = serve("--model", "demo"), bilateral()
    images, voxel = outlined(phantom, [masks["left"]], None).images, np.prod(phantom.grid.spacing)

    def send(*outlines, series=None):
        seg = segmentation(images, outlines, [segment("Tumour")] * len(outlines))
        seg.SeriesInstanceUID = series or seg.SeriesInstanceUID
        node.send([seg])
        current = at_rest(node, pacs)[1]
        assert sum(len(reports.probabilities(r)) for r in current) == sum(
            map(len, map(reports.volumes, current))
        )
        return sorted([round(volume / voxel) for volume in reports.volumes(r)] for r in current)

    node.send(images)
    left, right = masks["left"], masks["right"]
    assert send(left, series="1.2.3") == [[left.sum()]]
    assert send(right, series="1.2.3") == sorted([[left.sum()], [right.sum()]])
    assert [sorted(found) for found in send(left, right)] == [sorted([left.sum(), right.sum()])]
    edited = left & np.roll(left, 1, 2)
    assert send(edited) == sorted([[edited.sum()], [right.sum()]])


@pytest.mark.parametrize("purged", [False, True])
@pytest.mark.parametrize("first", ["images", "seg"])
def test_a_corrected_patient_id_leaves_the_old_one_a_retraction(serve, pacs, first, purged):
    node, (_, study) = (
        serve("--model", "demo", patience_seconds=1, keep_images_days=1e-5 if purged else 7),
        small(),
    )
    node.send(everything(study))
    (before,), old = at_rest(node, pacs)[1], study.seg.PatientID
    if purged:
        node.wait_for("Purged")
    for dataset in everything(study):
        dataset.PatientID, dataset.PatientName = "NEW", "Other^Name"
    parts = [study.images, [study.seg]][:: 1 if first == "images" else -1]
    for part in [*parts, study.images]:  # The images may have been purged again meanwhile.
        node.send(part)
        received, current = at_rest(node, pacs)
        (retraction,) = [report for report in current if report.PatientID == old]
        assert reports.codes(retraction) == ["retracted"]
    assert reports.predecessors(retraction) == [before.SOPInstanceUID]
    assert (retraction.PatientName, retraction.PatientSex) == (before.PatientName, "F")
    assert len([report for report in received if report.PatientID == old]) == 2
    (result,) = [report for report in current if report.PatientID == "NEW"]
    assert reports.probabilities(result) == reports.probabilities(before)


def test_other_pixels_after_the_purge_end_the_result(serve, pacs):
    node, (_, study) = serve(keep_images_days=1e-5, patience_seconds=1), small(shape=(36, 37, 43))
    node.send(everything(study))
    node.wait_for("Purged")
    for image in study.images:
        image.PixelData = (image.pixel_array + 40).tobytes()
    node.send(study.images[:18] + study.images[19:])
    _, (current,) = at_rest(node, pacs)
    assert (reports.volumes(current), len(reports.codes(current))) == ([], 1)
    assert "its result stands" not in node.log


def test_a_study_that_is_moved_leaves_a_retraction_behind(serve, pacs):
    node, (_, study) = serve(), small()
    node.send(everything(study))
    old = at_rest(node, pacs)[1][0].StudyInstanceUID
    for dataset in everything(study):
        dataset.StudyInstanceUID = "1.2.3"
    node.send(everything(study))
    found = {report.StudyInstanceUID: reports.codes(report) for report in at_rest(node, pacs)[1]}
    assert found == {old: ["retracted"], "1.2.3": ["no-model"]}


def test_an_outline_that_is_lost_does_not_stand_beside_its_correction(serve, pacs):
    node, (phantom, study) = serve(), small()
    node.send(everything(study))
    at_rest(node, pacs)
    next(node.data.glob(f"spool/*/{study.seg.SOPInstanceUID}.dcm")).unlink()
    node.send([segmentation(study.images, [phantom.mask & np.roll(phantom.mask, 2, 2)])])
    assert sorted(map(reports.codes, at_rest(node, pacs)[1])) == [["no-model"], ["unreadable-file"]]
    node.send([study.seg])
    assert list(map(reports.codes, at_rest(node, pacs)[1])) == [["no-model"]]


@pytest.mark.parametrize("is_retracted", [False, True])
def test_a_retry_joins_the_cases_that_an_earlier_release_kept_apart(serve, pacs, is_retracted):
    node, (phantom, study) = serve(), small()
    study.seg.ContentCreatorName = "Doe"
    later = segmentation(study.images, [phantom.mask], content_creator_name="Roe^Ann")
    node.send([*everything(study), later])
    assert len(at_rest(node, pacs)[1]) == 2
    if is_retracted:
        assert nacrad("cases", "retract", 2, "--reason", "Wrong", "--data", node.data).ok
    # This is what an upgrade leaves of two outlines by one author.
    later.ContentCreatorName = ""
    later.save_as(next(node.data.glob(f"spool/*/{later.SOPInstanceUID}.dcm")))
    with closing(sqlite3.connect(node.data / "nacrad.sqlite")) as db, db:
        db.execute("DELETE FROM overlaps")
    assert nacrad("cases", "retry", 1, "--data", node.data).ok
    found = sorted(map(reports.codes, at_rest(node, pacs)[1]))
    assert found == [["no-model"], *[["retracted"]] * is_retracted]
