"""Who may use HTTP, and STOW-RS."""

import base64
import copy

import psutil
from pydicom import uid

from support import reports
from support.command import nacrad
from support.network import http, password
from support.studies import encoded, everything, small

STORED, FAILED, OTHER_FAILURES = "00081199", "00081198", "0008119A"


def test_everything_but_health_and_metrics_needs_a_user(serve, tmp_path):
    node, data = serve(), tmp_path / "data"
    image = encoded(small()[1].images[0])
    for path in ("/", "/api/v1/cases", "/dicom-web/studies", "/healthz/x"):
        assert node.get(path)[0] == 401
    assert node.stow([image], "")[0] == 401

    old, new = password(data), password(data)
    assert [node.stow([image], secret)[0] for secret in (old, new)] == [401, 200]
    for name, status in {"Router": 404, "other": 401}.items():
        login = base64.b64encode(f"{name}:{new}".encode()).decode()
        assert http(node.http_port, "/x", None, {"Authorization": f"Basic {login}"})[0] == status
    assert "router" in nacrad("users", "list", "--data", data).out
    assert nacrad("users", "remove", "router", "--data", data).ok

    service = psutil.Process(node.process.pid)
    written = service.io_counters().write_chars
    assert node.stow([bytes(50 << 20)], new)[0] == 401
    assert service.io_counters().write_chars - written < 25 << 20
    assert all(new.encode() not in path.read_bytes() for path in data.glob("nacrad.sqlite*"))
    assert new not in node.log


def test_stow_says_what_became_of_each_part(serve, pacs, tmp_path):
    node, secret, (_, study) = serve(), password(tmp_path / "data"), small()
    files = [encoded(dataset) for dataset in everything(study)]
    dose = copy.deepcopy(study.images[0])
    dose.SOPClassUID = uid.XRayRadiationDoseSRStorage

    status, answer = node.stow([files[0], b"not DICOM", b"", files[1][:500], encoded(dose)], secret)
    assert (status, len(answer[STORED]["Value"]), len(answer[OTHER_FAILURES]["Value"])) == (
        202,
        2,
        2,
    )
    assert [item["00081155"]["Value"] for item in answer[FAILED]["Value"]] == [
        [study.images[1].SOPInstanceUID]
    ]
    assert answer[STORED]["Value"][0]["00081155"]["Value"] == [study.images[0].SOPInstanceUID]
    assert node.stow(files[:1], secret, "/dicom-web/studies/1.2.3")[0] == 409
    assert node.stow([], secret)[0] == 400

    def post(body, kind='multipart/related; type="application/dicom"; boundary="b"'):
        headers = {"Content-Type": kind, "Authorization": f"Bearer {secret}"}
        return http(node.http_port, "/dicom-web/studies", body, headers)[0]

    part = b"--b\r\nContent-Type: application/dicom\r\n\r\n" + files[2]
    assert post(files[2], "application/dicom") == 415
    assert post(part) == 400
    assert len(list((tmp_path / "data" / "spool").rglob("*.dcm"))) == 1
    assert post(b"A preamble\r\n" + part + b"\r\n--b--\r\nAn epilogue") == 200

    status, answer = node.stow(files, secret, f"/dicom-web/studies/{study.seg.StudyInstanceUID}")
    assert (status, len(answer[STORED]["Value"])) == (200, len(files))
    assert reports.volumes(pacs.next())
    assert '"error"' not in node.log
