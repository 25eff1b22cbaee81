"""A real CT and SEG go through a real PACS, and the report comes back to it."""

import json
from contextlib import ExitStack

import pytest
from pydicom import dcmread

from support import reports
from support.command import Background, nacrad, peer, run
from support.network import HOST, Node, free_port, http

SHAPE = ["Sphericity", "SurfaceArea", "SurfaceVolumeRatio", "Maximum3DDiameter"]
# Everything, so that the report is routed back to the service as well.
ROUTE = "function OnStoredInstance(id) SendToModality(id, 'nacrad') end"


@pytest.fixture
def lung_bundle(data, tmp_path):
    (tmp_path / "3mm.yaml").write_text("setting: {resampledPixelSpacing: [3, 3, 3]}")
    result = nacrad(
        "train", data / "tables" / "lung-ct-cohorts" / "HarvardRT.csv.gz", "--label", "surv2yr",
        "--features", ",".join(f"original_shape_{name}" for name in SHAPE),
        "--params", tmp_path / "3mm.yaml", "--site", "lung", "--modality", "CT",
        "--endpoint", "Alive at two years", "--out", tmp_path / "lung",
    )  # fmt: skip
    assert result.ok, result.err
    return tmp_path / "lung"


def start_orthanc(folder, dicom_port, http_port, nacrad_port):
    folder.mkdir()
    (folder / "route.lua").write_text(ROUTE)
    configuration = {
        "StorageDirectory": str(folder),
        "IndexDirectory": str(folder),
        "DicomAet": "ORTHANC",
        "DicomPort": dicom_port,
        "HttpPort": http_port,
        "RemoteAccessAllowed": False,
        "DicomAlwaysAllowStore": False,
        "DicomCheckModalityHost": True,
        "DicomModalities": {"nacrad": ["NACRAD", HOST, nacrad_port], "ct": ["CT", HOST, 1]},
        "LuaScripts": [str(folder / "route.lua")],
    }
    (folder / "orthanc.json").write_text(json.dumps(configuration))
    return Background(peer("Orthanc"), folder / "orthanc.json")


def test_lidc_through_orthanc(data, lung_bundle, tmp_path):
    ct, seg = data / "lidc-0001" / "ct", data / "lidc-0001" / "seg" / "reader1.dcm"
    dicom_port, http_port = free_port(), free_port()
    # Four shape features predict survival too weakly to pass the test against chance.
    model = "--model", lung_bundle, "--allow-chance-level"
    with ExitStack() as stack:
        node = Node(
            tmp_path / "data", *model, "--send-to", f"ORTHANC@{HOST}:{dicom_port}", quiet_seconds=5
        )
        stack.callback(node.stop)
        orthanc = start_orthanc(tmp_path / "orthanc", dicom_port, http_port, node.dicom_port)
        stack.callback(orthanc.stop)
        orthanc.wait_for("Orthanc has started")
        sent = run(peer("storescu"), "-R", "-aet", "CT", "+sd", HOST, dicom_port, seg, ct)
        assert sent.returncode == 0, sent.stderr
        node.wait_for("Case 1: card delivered")

        query = {"Level": "Instance", "Query": {"Modality": "SR"}}
        (found,) = json.loads(http(http_port, "/tools/find", json.dumps(query).encode())[1])
        (tmp_path / "sr.dcm").write_bytes(http(http_port, f"/instances/{found}/file")[1])
        statistics = json.loads(http(http_port, "/statistics")[1])
    assert (statistics["CountStudies"], statistics["CountInstances"]) == (1, 133 + 3)

    report = dcmread(tmp_path / "sr.dcm")
    assert report.StudyInstanceUID == dcmread(seg).StudyInstanceUID
    (probability,) = reports.probabilities(report)
    assert 0 < probability < 1
    assert reports.volumes(report) == pytest.approx([5905 * 0.703125**2 * 2.5])
    reports.assert_valid(tmp_path / "sr.dcm")
    assert nacrad("predict", ct, seg, *model, "--out", tmp_path / "out").ok
    assert reports.probabilities(dcmread(reports.only_one(tmp_path / "out"))) == [probability]
