"""A worker's death, or a poisonous case, costs no other case."""

import os
import shutil
import signal
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from nacrad_service.decisions.states import State
from nacrad_service.store import models
from nacrad_service.store.cases.queue import CaseQueue
from nacrad_service.store.data_folder import DataFolder
from nacrad_service.store.database import opened
from support import reports
from support.command import ROOT, nacrad
from support.network import case, until
from support.studies import everything, segmentation, small


def test_a_worker_that_dies_or_hangs_is_noticed_and_replaced(serve, pacs):
    node = serve(analysis_seconds=5)
    for count, number in enumerate([signal.SIGKILL, signal.SIGSTOP], 1):
        node.wait_for("Ready", count)
        node.workers()[0].send_signal(number)
        if number == signal.SIGKILL:
            until(lambda: node.get("/healthz")[0] == node.get("/readyz")[0] == 503)
        node.send(everything(small(count)[1]))
        assert reports.volumes(pacs.next())
    assert "took more than 5 s" in node.log
    assert node.get("/healthz")[0] == 200
    assert node.metric("nacrad_worker_restarts_total") == 2


def test_a_case_past_the_memory_limit_is_refused_while_others_go_on(serve, pacs):
    node = serve(workers=2, worker_megabytes=600)
    phantom, huge = small(2, shape=(46, 512, 512))
    mask = np.zeros_like(phantom.mask)
    mask[3:-4] = True
    node.wait_for("Ready|is warm", 2)
    node.send([*huge.images, segmentation(huge.images, [mask])])
    node.send(everything(small()[1]))
    assert reports.volumes(pacs.next())
    assert reports.codes(pacs.next()) == ["analysis-failed"]
    assert node.log.count("Case 1: the analysis failed: it took more than 600 MB") == 3


def test_a_failed_case_waits_for_its_retry(serve, pacs, tmp_path):
    node, data, (_, study) = serve(), tmp_path / "data", small()
    node.send([study.seg])
    node.stop()
    # Whoever opens this hangs, so not even a refusal can be written.
    (seg,) = data.glob("spool/*/*")
    content = seg.read_bytes()
    seg.unlink()
    os.mkfifo(seg)
    with closing(sqlite3.connect(data / "nacrad.sqlite")) as db, db:
        db.execute("UPDATE schedules SET crashes = 3")
    node = serve(analysis_seconds=2, patience_seconds=0.1)
    until(lambda: case(data, 1)["state"] == "failed")
    assert "retry" in case(data, 1)["waiting_for"][0]
    seg.unlink()
    seg.write_bytes(content)
    assert nacrad("cases", "retry", study.seg.AccessionNumber, "--data", data).ok
    assert reports.codes(pacs.next()) == ["missing-images"]


@pytest.mark.parametrize("state", State)
def test_a_retry_brings_a_case_in_any_state_back_to_a_worker(tmp_path, state):
    shutil.unpack_archive(ROOT / "tests" / "released" / "data-2.zip", tmp_path)
    with opened(DataFolder(tmp_path)) as database:
        with database.transaction() as db:
            db.execute(
                "UPDATE schedules SET state = ?, due = NULL, crashes = 3 WHERE case_id = 2", [state]
            )
            generation = models.active(db).generation
        queue = CaseQueue(database, [])
        assert queue.claim(generation) is None
        assert nacrad("cases", "retry", 2, "--data", tmp_path).ok
        if state is State.ANALYSING:
            # No second worker may take it, until a restart shows that the first has gone.
            assert queue.claim(generation) is None
            queue.recover()
        claimed = queue.claim(generation)
        assert (claimed.id, claimed.schedule.crashes) == (2, 0)
        assert queue.claim(generation) is None
