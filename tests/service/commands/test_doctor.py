import re
import shutil
import socket

from pydicom import uid

from support.command import ROOT, nacrad
from support.network import HOST, Pacs, free_port


def doctor(data, *options, ports=(0, 0)):
    result = nacrad(
        "doctor", "--data", data, "--dicom-port", ports[0], "--http-port", ports[1], *options
    )
    lines = re.findall(r"^(\w+) +(.+?): (.*)$", result.out, re.M)
    return result.ok, {subject: f"{verdict} {text}" for verdict, subject, text in lines}


def test_all_is_well_before_the_first_start_and_while_it_runs(serve, pacs, tmp_path):
    ok, found = doctor(tmp_path / "data", "--model", "demo", "--send-to", pacs.address)
    assert ok, found
    assert found[f"send to {pacs.address}"].startswith("ok")
    assert found["model"].startswith("warn demo")
    assert not (tmp_path / "data").exists()
    node = serve()
    node.wait_for("Ready")
    ok, found = doctor(tmp_path / "data", ports=(node.dicom_port, node.http_port))
    assert (ok, found["ports"]) == (True, "ok the service is running, and is ready")
    assert pacs.received.empty()


def test_each_fault_is_named(running, pacs, tmp_path):
    bundle = shutil.copytree(ROOT / "models" / "demo", tmp_path / "bundle")
    (bundle / "imaging.onnx").write_bytes(b"altered")
    (tmp_path / "nacrad.sqlite").write_text("no database" * 100)
    config = tmp_path / "settings.yaml"
    config.write_text(f"min_free_megabytes: 999999999\ntls_ca: {config}")
    down, picky = f"DOWN@{HOST}:{free_port()}", running(Pacs(sr=uid.BasicTextSRStorage)).address
    with socket.create_server((HOST, 0)) as squatter:
        ok, found = doctor(
            *(tmp_path, "--config", config, "--model", bundle, "--retrieve-from", pacs.address),
            *("--send-to", down, "--send-to", picky),
            ports=(squatter.getsockname()[1], 0),
        )
    assert not ok
    for subject, cause in {
        "disk": "min_free_megabytes",
        "database": "not a database",
        "model": "does not match its checksum",
        "TLS": "tls_ca cannot be loaded",
        "ports": "another program",
        f"send to {down}": "did not answer",
        f"send to {picky}": "does not accept Comprehensive 3D SR",
        f"retrieve from {pacs.address}": "does not offer",
    }.items():
        assert re.match(f"FAIL .*{cause}", found[subject]), found[subject]
