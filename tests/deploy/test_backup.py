"""Backup and restore, with the manual's own arguments to tar."""

import shutil
import subprocess

from support import reports, studies
from support.command import nacrad, tar_arguments
from support.network import HOST, Node, Pacs, case, free_port, password


def tar(direction, data, **streams):
    arguments = [data if each == "/data" else each for each in tar_arguments(direction)]
    subprocess.run(["tar", *arguments], check=True, **streams)


def test_a_restored_service_goes_on_where_the_backup_left_off(running, tmp_path):
    old, new, archive = tmp_path / "old", tmp_path / "new", tmp_path / "nacrad.tar"
    undelivered, unfinished = studies.small(1)[1], studies.small(2)[1]
    port = free_port()
    settings = {"send_to": f"PACS@{HOST}:{port}", "model": "demo"}
    node = running(Node(old, **settings))
    secret = password(old, "doctor", "clinician")
    node.send([*studies.everything(undelivered), *unfinished.images])
    node.wait_for("not delivered")
    live = node.api(secret, "/models")[1]
    assert node.stop() == 0
    made = reports.only_one(old / "results").stem

    with archive.open("wb") as file:
        tar(">", old, stdout=file)
    shutil.rmtree(old)
    new.mkdir()
    with archive.open("rb") as file:
        tar("<", new, stdin=file)

    pacs = running(Pacs(port))
    node = running(Node(new, **settings))
    first = pacs.next()
    assert first.SOPInstanceUID == made
    assert node.api(secret, "/models") == (200, live)
    assert set(node.send([*studies.everything(undelivered), unfinished.seg])) == {0}
    second = pacs.next()
    assert second.StudyInstanceUID == unfinished.seg.StudyInstanceUID
    assert reports.volumes(second)
    assert reports.checksum(second) == reports.checksum(first) is not None
    assert len(case(new, undelivered.seg.PatientID)["results"]) == 1
    assert nacrad("audit", "--data", new).out.count("started") == 2
