"""Objects whose UIDs an anonymiser has hashed or lengthened, and files without a preamble."""

import hashlib

import pytest
from pydicom import dcmread

from support import reports
from support.command import TIMEOUT, nacrad
from support.studies import everything, small

pytestmark = pytest.mark.filterwarnings("ignore:Invalid value", "ignore:The value length")
LONG = "1.2." + "3" * 70


def hashed(study):
    def replace(dataset, element):
        if element.VR == "UI" and element.value.startswith("2.25."):
            element.value = hashlib.sha256(element.value.encode()).hexdigest()[:32]

    for dataset in everything(study):
        dataset.walk(replace)
    return study


def lengthened(study):
    for dataset in everything(study):
        dataset.StudyInstanceUID = LONG
    return study


def test_the_results_reach_the_pacs_under_the_studys_own_uid(serve, pacs):
    node = serve("--model", "demo")
    for study in (hashed(small(1)[1]), lengthened(small(2)[1])):
        assert set(node.send(everything(study))) == {0}
        report, card = pacs.next(), pacs.cards.get(timeout=TIMEOUT)
        assert report.StudyInstanceUID == card.StudyInstanceUID == study.seg.StudyInstanceUID
        assert reports.volumes(report)


def test_predict_reads_them_without_a_preamble(tmp_path):
    study = lengthened(hashed(small()[1]))
    study.write(tmp_path / "in")
    for path in tmp_path.rglob("*.dcm"):
        path.write_bytes(path.read_bytes()[132:])
    assert nacrad("predict", tmp_path / "in", "--out", tmp_path / "out").ok
    report = dcmread(reports.only_one(tmp_path / "out"))
    assert (report.StudyInstanceUID, len(reports.volumes(report))) == (LONG, 1)
