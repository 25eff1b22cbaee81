"""Callers of every kind, polite or not, and what is asked of the disk."""

import copy
import os
import random
import shutil
import socket
import sqlite3
import struct
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil
import pytest
from pydicom import Dataset, dcmread, uid
from pynetdicom import AE, evt

from nacrad_service.app import Service
from nacrad_service.network.associations import associate
from nacrad_service.settings.settings import Settings
from support import reports
from support.command import nacrad, peer, run
from support.network import HOST, case, http, until
from support.studies import encoded, everything, small


def test_other_objects_are_acknowledged_and_dropped(serve, pacs, tmp_path):
    node, (_, study) = serve(quiet_seconds=600), small()
    others = copy.deepcopy(study.images[:4])
    others[0].ImageType = ["ORIGINAL", "PRIMARY", "LOCALIZER"]
    others[1].SOPClassUID = uid.XRayRadiationDoseSRStorage
    others[2].SOPClassUID = "1.3.12.2.1107.5.9.1"  # a maker's own class
    others[3].ImageType = ["DERIVED", "PRIMARY", "MIP"]
    del others[3].PixelSpacing
    for other in others:
        other.SOPInstanceUID = uid.generate_uid()
    listed = Dataset()
    listed.ReferencedSOPClassUID = uid.CTImageStorage
    listed.ReferencedSOPInstanceUID = others[0].SOPInstanceUID
    study.seg.ReferencedSeriesSequence[0].ReferencedInstanceSequence.append(listed)
    assert set(node.send([*everything(study), *others])) == {0}
    assert reports.volumes(pacs.next())
    assert node.metric('nacrad_instances_total{fate="dropped"}') == 4
    assert len(list((tmp_path / "data" / "spool").rglob("*.dcm"))) == len(everything(study))
    assert not list((tmp_path / "data" / "incoming").iterdir())


def test_any_pdu_size_and_an_association_for_each_image(serve, pacs, tmp_path):
    node, (_, study) = serve(), small()
    for number, dataset in enumerate(everything(study)):
        ae = AE("TESTPACS")
        ae.add_requested_context(dataset.SOPClassUID, uid.ImplicitVRLittleEndian)
        association = associate(ae, HOST, node.dicom_port, "ANY", max_pdu=[0, 20, 4096][number % 3])
        association.acceptor.primitive.user_information[0].maximum_length_received = 31 + number**3
        assert association.send_c_store(dataset).Status == 0
        association.release()
        assert association.is_released
        stored = next((tmp_path / "data").rglob(f"{dataset.SOPInstanceUID}.dcm"))
        assert dcmread(stored).PixelData == dataset.PixelData
    assert "Error" not in run(peer("dcmftest"), stored).stdout
    assert run(peer("dcmdump"), stored).stderr == ""
    assert reports.volumes(pacs.next())


def test_callers_by_title_and_address(serve):
    node = serve(allowed_callers=f"TESTPACS,NEAR@{HOST}/32,FAR@192.0.2.0/24")
    for caller in ("STRANGER", "FAR"):
        assert node.associate([uid.CTImageStorage], caller).is_rejected
        node.wait_for(f"Rejected '{caller}' .* not in allowed_callers")
    association = node.associate([uid.CTImageStorage], "NEAR")
    assert association.is_established
    association.release()


def conversation(node, dataset):
    """The PDUs of one C-STORE."""
    sent, ae = [], AE("TESTPACS")
    ae.add_requested_context(dataset.SOPClassUID, uid.ExplicitVRLittleEndian)
    handlers = [(evt.EVT_DATA_SENT, lambda event: sent.append(event.data))]
    association = ae.associate(HOST, node.dicom_port, evt_handlers=handlers)
    association.send_c_store(dataset)
    association.release()
    return sent


def test_probes_silence_and_damaged_conversations_cost_nothing(serve, pacs, tmp_path):
    node, chance = serve(), random.Random(0)
    node.wait_for("Ready")
    service, address = psutil.Process(node.process.pid), (HOST, node.dicom_port)
    pdus = conversation(node, small(2)[1].images[0])
    whole = b"".join(pdus)

    def say(content):
        with socket.create_connection(address) as connection, suppress(OSError):
            connection.sendall(content)
            connection.shutdown(socket.SHUT_WR)
            while connection.recv(4096):
                pass

    for _ in range(200):
        say(b"")
    before = service.memory_info().rss
    for _ in range(3000):
        say(b"")
    say(b"GET / HTTP/1.1\r\n\r\n")
    say(pdus[0] + struct.pack(">BxIIBB", 4, 2**32 - 1, 2**32 - 5, 1, 1) + bytes(1 << 21))
    for _ in range(300):
        damaged = bytearray(whole[: chance.choice([len(whole), chance.randrange(len(whole))]) + 1])
        for _ in range(chance.randrange(3)):
            damaged[chance.randrange(min(len(damaged), 700))] = chance.randrange(256)
        say(damaged)
    assert service.memory_info().rss - before < 30e6

    with ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(socket.create_connection(address))
        assert set(node.send(everything(small()[1]))) == {0}
    assert reports.volumes(pacs.next())
    assert '"error"' not in node.log
    assert not list((tmp_path / "data" / "incoming").iterdir())


def test_a_clean_stop_in_mid_transfer_loses_nothing_acknowledged(serve, tmp_path):
    node, (_, study) = serve(), small()
    association = node.associate([uid.CTImageStorage, uid.SegmentationStorage])
    for dataset in [study.seg, *study.images[:5]]:
        assert association.send_c_store(dataset).Status == 0
    workers = node.workers()
    assert node.stop() == 0
    node.wait_for("Stopped")
    assert workers
    assert not any(worker.is_running() for worker in workers)
    found = case(tmp_path / "data", 1)
    assert (found["state"], found["images"]) == ("waiting", 5)


def test_below_the_floor(serve, tmp_path):
    node, (_, study) = serve(min_free_megabytes=10**9), small()
    node.wait_for("Ready")
    dose = copy.deepcopy(study.images[0])
    dose.SOPClassUID = uid.XRayRadiationDoseSRStorage
    assert node.send([study.images[0], study.seg, dose]) == [0xA700, 0xA700, 0]
    secret = nacrad("users", "add", "router", "--data", tmp_path / "data").out.strip()
    assert node.stow([encoded(image) for image in study.images], secret)[0] == 503
    status, text = node.get("/readyz")
    assert (status, "MB free" in text, node.get("/healthz")[0]) == (503, True, 200)
    assert not (tmp_path / "data" / "spool").exists()


@pytest.fixture
def service(tmp_path):
    settings = Settings(data=tmp_path, dicom_port=0, http_port=0, workers=1, min_free_megabytes=0)
    with Service(settings) as running:
        yield running


def test_success_comes_only_after_sync(service, monkeypatch, tmp_path):
    synced, image, sync = [], small()[1].images[0], os.fsync

    def store():
        ae = AE("TESTPACS")
        ae.add_requested_context(image.SOPClassUID, uid.ExplicitVRLittleEndian)
        association = associate(ae, HOST, service.dicom_port, "NACRAD")
        status = association.send_c_store(image).Status
        association.release()
        return status

    def fail(descriptor):
        raise OSError(5, "Input/output error")

    monkeypatch.setattr(os, "fsync", fail)
    assert store() == 0xA700
    assert not list(tmp_path.glob("spool/*/*"))
    monkeypatch.setattr(os, "fsync", lambda fd: sync(fd) or synced.append(os.fstat(fd).st_ino))
    assert store() == 0
    (stored,) = tmp_path.glob("spool/*/*")
    assert {stored.stat().st_ino, stored.parent.stat().st_ino} <= set(synced)


def test_health_notices_a_dead_listener(service):
    assert http(service.http_port, "/healthz")[0] == 200
    service.listener.shutdown()
    until(lambda: b"listener has stopped" in http(service.http_port, "/healthz")[1])
    assert http(service.http_port, "/healthz")[0] == 503


def test_gdcm_can_store(serve, tmp_path):
    node, gdcmscu = serve(), shutil.which("gdcmscu", path=Path(sys.executable).parent)
    small()[1].write(tmp_path / "in")
    # This build crashes as it ends, whatever its peer.
    run(gdcmscu, "--store", HOST, node.dicom_port, "-i", tmp_path / "in" / "ct" / "0001.dcm")
    assert node.metric('nacrad_instances_total{fate="stored"}') == 1


def test_a_correction_whose_first_attempt_failed_counts_at_the_second(serve, pacs, tmp_path):
    node, (_, study) = serve(), small()
    right, study.images[12].PatientID = study.images[12].PatientID, "SOMEONE ELSE"
    node.send(everything(study))
    assert reports.codes(pacs.next()) == ["different-patients"]
    study.images[12].PatientID = right
    with closing(sqlite3.connect(tmp_path / "data" / "nacrad.sqlite")) as db:
        db.execute("CREATE TRIGGER t AFTER INSERT ON instances BEGIN SELECT raise(FAIL, 'x'); END")
        assert node.send([study.images[12]]) == [0xA700]
        db.execute("DROP TRIGGER t")
    assert node.send([study.images[12]]) == [0]
    assert reports.volumes(pacs.next())


def test_a_segmentation_cannot_displace_another_studys(serve, pacs):
    node, (_, first), (_, second) = serve(), small(1), small(2)
    second.seg.SOPInstanceUID = first.seg.SOPInstanceUID
    assert node.send([first.seg, second.seg]) == [0, 0xC000]
    node.send(first.images)
    assert pacs.next().StudyInstanceUID == first.seg.StudyInstanceUID
