"""After an erasure, no file of the data folder holds a byte of the patient."""

import copy
import random
import shutil

import pytest
from pydicom import uid

from nacrad_service.clinical.entries import Entry, PatientKey
from nacrad_service.decisions.spelling import Spellings
from nacrad_service.store import clinical
from nacrad_service.store.data_folder import DataFolder
from nacrad_service.store.database import opened
from nacrad_service.store.deleting import erasure
from support import reports
from support.command import ROOT, nacrad
from support.network import case, until
from support.studies import encoded, everything, small


def naming(data, *texts):
    files = (path for path in data.rglob("*") if path.is_file())
    return [path.name for path in files if any(t.encode() in path.read_bytes() for t in texts)]


def erased(data, patient):
    return nacrad("cases", "delete", patient, "--yes", "--data", data).ok


def test_no_page_of_the_database_keeps_an_id(tmp_path):
    """Rows that moved when a page was split leave copies, which `secure_delete` does not reach."""
    chance = random.Random(0)
    ids = [f"ID{chance.getrandbits(48):015d}" for _ in range(6000)]
    with opened(DataFolder(tmp_path), create=True) as database:
        given = [(PatientKey(each, ""), Entry("clinical", "er", "positive")) for each in ids]
        clinical.store_in_turns(database, given, "test")
    content = (tmp_path / "nacrad.sqlite").read_bytes()
    usual = min(content.count(each.encode()) for each in ids[:50])
    copied = [each for each in ids[:3000] if content.count(each.encode()) > usual][:5]
    assert copied
    with opened(DataFolder(tmp_path)) as database:
        for each in copied:
            assert erasure.erase_patient(database, each, None, "test")
    assert naming(tmp_path, *copied) == []


@pytest.mark.parametrize("who", ["OLD-ID", "NEW-ID"])
def test_a_series_that_is_half_corrected(serve, pacs, tmp_path, who):
    node, data, (_, study) = serve(), tmp_path / "data", small()
    for patient, images in [("OLD-ID", study.images), ("NEW-ID", study.images[:3])]:
        for image in images:
            image.PatientID, image.PatientName = patient, f"Of^{patient}"
        node.send(images)
    assert erased(data, who)
    assert naming(data, who, who.lower().replace("-", "")) == []
    assert len(list(data.glob("spool/*/*"))) == (3 if who == "OLD-ID" else 23)


def test_a_case_that_was_corrected_to_another_patient_goes_on(serve, pacs, tmp_path):
    node, data, (_, study) = serve("--model", "demo"), tmp_path / "data", small()
    node.send(everything(study))
    first, old, name = pacs.next(), study.seg.PatientID, str(study.seg.PatientName)
    study = copy.deepcopy(study)
    study.seg.SOPInstanceUID, study.seg.InstanceNumber = uid.generate_uid(), 2
    node.send([study.seg])
    pacs.next()
    for dataset in everything(study):
        dataset.PatientID, dataset.PatientName = "NEW-ID", "Other^Name"
    node.send(everything(study))
    until(lambda: (found := case(data, 1))["patient_id"] == "NEW-ID" and found["scores"])
    assert erased(data, old)
    assert naming(data, old, name, *Spellings.of(name, old).ids.split()) == []
    assert nacrad("cases", "retry", 1, "--data", data).ok
    node.wait_for("its result stands")
    assert case(data, 1)["results"][-1]["probability"] == pytest.approx(
        reports.probabilities(first)[0], abs=1e-3
    )
    assert nacrad("doctor", "--data", data).out.count("all are there") == 1


def test_what_a_kill_left_half_written(serve, tmp_path):
    node, data, (_, study) = serve(), tmp_path / "data", small()
    node.send(study.images)
    node.process.kill()
    node.process.wait()
    (data / "incoming" / "tmp1").write_bytes(encoded(study.seg))
    assert erased(data, study.seg.PatientID)
    assert naming(data, study.seg.PatientID, study.seg.StudyInstanceUID) == []


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_patient_of_an_upgraded_folder(tmp_path, version):
    shutil.unpack_archive(ROOT / "tests" / "released" / f"data-{version}.zip", tmp_path)
    found = case(tmp_path, 1)
    texts = [found[key] for key in ("patient_id", "patient_name", "study_uid", "segmentation_uid")]
    spellings = Spellings.of(found["patient_name"], found["patient_id"])
    assert naming(tmp_path, spellings.names)
    texts += [spellings.names, spellings.ids]
    assert erased(tmp_path, found["patient_id"])
    assert naming(tmp_path, *texts) == []


def test_an_erasure_that_lacks_room_says_so_and_can_be_finished(tmp_path, monkeypatch):
    shutil.unpack_archive(ROOT / "tests" / "released" / "data-4.zip", tmp_path)
    patient = case(tmp_path, 1)["patient_id"]
    with monkeypatch.context() as patch:
        patch.setattr(DataFolder, "free_megabytes", lambda folder: 0.1)
        assert "lacks the room" in nacrad("cases", "delete", patient, "-y", "--data", tmp_path).err
    assert "Nothing is kept" in nacrad("cases", "delete", patient, "-y", "--data", tmp_path).err
    assert naming(tmp_path, patient) == []
