"""Damage is named by the probes and by `doctor`, is repaired where it can be, and stops no more."""

import json
import re
import shutil
import sqlite3
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

from nacrad import Refusal
from nacrad_service.store import data_folder, database
from nacrad_service.store.data_folder import DataFolder
from nacrad_service.store.database import opened
from support import reports
from support.command import NACRAD, ROOT, TIMEOUT, nacrad, run
from support.network import HOST, Pacs, case, free_port, until
from support.studies import everything, small


def doctor(data, subject):
    found = nacrad("doctor", "--data", data, "--dicom-port", 0, "--http-port", 0).out
    return re.search(rf"^\w+ +{subject}: .*", found, re.M)[0]


def probe(node, path="/readyz"):
    status, body = node.get(path)
    return status, json.loads(body)


def test_damaged_results_are_made_again_and_hold_up_no_other(serve, running, tmp_path):
    port, data = free_port(), tmp_path / "data"
    node = serve(send_to=f"PACS@{HOST}:{port}", retry_seconds=0.1)
    for number in (1, 2, 3):
        node.send(everything(small(number)[1]))
        node.wait_for(f"Case {number}: measured")
    uids = [case(data, number)["result_uid"] for number in (1, 2, 3)]
    (data / "results" / f"{uids[0]}.dcm").write_bytes(b"")
    content = (half := data / "results" / f"{uids[1]}.dcm").read_bytes()
    half.write_bytes(content[: len(content) // 2])
    assert doctor(data, "files").startswith("FAIL")
    assert "Case 2: The report of its result is missing or damaged" in doctor(data, "files")

    pacs = running(Pacs(port))
    received = [pacs.next() for _ in uids]
    assert sorted(reports.replaced(r) or r.SOPInstanceUID for r in received) == sorted(uids)
    assert all(reports.volumes(report) for report in received)
    status, answer = probe(node)
    assert (status, sorted(line[:6] for line in answer["damage"])) == (200, ["Case 1", "Case 2"])
    assert doctor(data, "files").startswith("warn")


def test_a_damaged_result_of_an_earlier_release_is_not_sent(serve, pacs, tmp_path):
    shutil.unpack_archive(ROOT / "tests" / "released" / "data-1.zip", data := tmp_path / "data")
    content = (path := data / "results" / f"{case(data, 2)['result_uid']}.dcm").read_bytes()
    path.write_bytes(content[: len(content) // 2])
    serve()
    assert reports.replaced(pacs.next()) == path.stem


def test_a_value_and_a_retraction_get_through_whatever_is_damaged(serve, pacs, tmp_path):
    node, data = serve("--model", "ispy2-clinical"), tmp_path / "data"
    studies = [small(number)[1] for number in (1, 2, 3)]
    for study in studies:
        node.send(everything(study))
        pacs.next()
    until(lambda: not node.metric("nacrad_outbox_pending"))
    (data / "results" / f"{case(data, 1)['result_uid']}.json").write_text('{"format_ver')
    next(data.glob(f"spool/*/{studies[1].seg.SOPInstanceUID}.dcm")).unlink()
    next(data.glob(f"spool/*/{studies[2].images[13].SOPInstanceUID}.dcm")).write_bytes(b"")
    found = doctor(data, "files")
    assert [f"Case {number}" in found for number in (1, 2, 3)] == [True] * 3

    rows = "".join(f"{study.seg.PatientID},pos,neg\n" for study in studies)
    (tmp_path / "t.csv").write_text(f"id,hr,her2\n{rows}")
    assert nacrad("clinical", "import", tmp_path / "t.csv", "--data", data).ok
    predictions = {(report := pacs.next()).PatientID: report for _ in studies}
    assert all(map(reports.probabilities, predictions.values()))
    assert len(probe(node, "/healthz")[1]["damage"]) == 3

    until(lambda: not node.metric("nacrad_outbox_pending"))
    for folder in ("results", "spool", "cases"):
        shutil.rmtree(data / folder)
    assert nacrad("cases", "retract", 2, "--reason", "Wrong", "--data", data).ok
    retraction, before = pacs.next(), predictions[studies[1].seg.PatientID]
    assert (reports.codes(retraction), reports.replaced(retraction)) == (
        ["retracted"],
        before.SOPInstanceUID,
    )
    for key in ("PatientID", "PatientName", "StudyInstanceUID", "AccessionNumber"):
        assert retraction.get(key) == before.get(key)
    reports.assert_valid(data / "results" / f"{retraction.SOPInstanceUID}.dcm")


def test_an_image_that_has_rotted_changes_no_result(serve, pacs):
    node, (_, study) = serve("--model", "demo"), small()
    node.send(everything(study))
    pacs.next()
    content = (
        path := next(node.data.glob(f"spool/*/{study.images[13].SOPInstanceUID}.dcm"))
    ).read_bytes()
    path.write_bytes(content[:-1600] + bytes(60) + content[-1540:])
    assert nacrad("cases", "retry", 1, "--data", node.data).ok
    node.wait_for("its result stands")
    assert "one of its images is missing or damaged" in probe(node)[1]["damage"][0]


def test_doctor_finds_a_purged_case_without_its_measurements(tmp_path):
    shutil.unpack_archive(ROOT / "tests" / "released" / "data-2.zip", tmp_path)
    assert case(tmp_path, 1)["purged"]
    assert doctor(tmp_path, "files").startswith("ok")
    shutil.rmtree(tmp_path / "cases" / "1")
    assert "Case 1: Its stored measurements are missing" in doctor(tmp_path, "files")


def zero_a_page(path):
    with path.open("r+b") as file:
        file.seek(4096 * 3)
        file.write(bytes(4096))


def make_anew(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA journal_mode = WAL")


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda path: path.write_bytes(b""), "is missing or empty"),
        (lambda path: path.unlink(), "is missing or empty"),
        (make_anew, "is missing or empty"),
        (zero_a_page, "is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:20_000]), "is damaged"),
        (lambda path: path.write_bytes(bytes(8192)), "is damaged"),
    ],
)
def test_a_damaged_database_is_never_a_new_installation(tmp_path, harm, cause):
    shutil.unpack_archive(ROOT / "tests" / "released" / "data-2.zip", tmp_path)
    harm(tmp_path / "nacrad.sqlite")
    assert doctor(tmp_path, "database").startswith("FAIL")
    assert cause in doctor(tmp_path, "database")
    assert cause in nacrad("cases", "list", "--data", tmp_path).err
    assert cause in nacrad("users", "add", "ann", "--role", "admin", "--data", tmp_path).err
    started = run(*NACRAD, "serve", "--data", tmp_path, "--dicom-port", 0, "--http-port", 0)
    (message,) = started.stderr.splitlines()
    assert (started.returncode, cause in message) == (1, True)


def test_a_locked_or_deleted_database_shows_in_the_probes(serve, pacs, tmp_path, monkeypatch):
    node, data = serve(), tmp_path / "data"
    node.wait_for("Ready")
    monkeypatch.setattr(database, "_BUSY_SECONDS", 0.1)
    with closing(sqlite3.connect(data / "nacrad.sqlite", isolation_level=None)) as db:
        db.execute("BEGIN IMMEDIATE")
        sender = threading.Thread(target=node.send, args=[everything(small()[1])])
        sender.start()
        assert "[data-busy]" in nacrad("cases", "list", "--data", data).err
        assert "locked" in doctor(data, "database")
        until(lambda: probe(node)[0] == 503)
        assert "locked" in probe(node, "/healthz")[1]["problems"][0]
    sender.join(TIMEOUT)
    assert reports.volumes(pacs.next())
    until(lambda: probe(node)[0] == 200)
    (data / "nacrad.sqlite").unlink()
    assert "deleted" in probe(node)[1]["problems"][0]


def test_an_sqlite_that_is_too_old_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with pytest.raises(Refusal, match=r"needs 3\.32"), opened(DataFolder(tmp_path), create=True):
        pass
    assert doctor(tmp_path, "database").startswith("FAIL")


def test_the_store_uses_nothing_that_sqlite_3_32_lacks():
    files = [p for p in (ROOT / "service").rglob("*") if p.suffix in (".py", ".sql")]
    newer = "RETURNING", "DROP COLUMN", " STRICT", "unixepoch(", "->>", "RIGHT JOIN", "FULL JOIN"
    assert [(p.name, word) for p in files for word in newer if word in p.read_text()] == []


def test_the_reserve_is_given_up_when_the_disk_is_full_and_made_again(tmp_path, monkeypatch):
    folder, usage = DataFolder(tmp_path), SimpleNamespace()
    folder.empty_incoming()
    monkeypatch.setattr(data_folder.shutil, "disk_usage", lambda _: usage)
    for usage.free, is_kept in [(1e9, True), (1e7, True), (0, False), (2e7, False), (1e9, True)]:
        folder.tend_reserve()
        assert (tmp_path / "reserve").exists() == is_kept
