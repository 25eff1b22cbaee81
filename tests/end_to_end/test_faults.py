"""Studies are sent while the service and its workers are killed, and the PACS comes and goes.

NACRAD_TEST_FAULTS=200 gives the long version, and NACRAD_TEST_SEED other moments.
"""

import json
import os
import random
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
from pydicom import dcmread

from support import reports
from support.command import TIMEOUT, nacrad, peer, run
from support.network import HOST, Node, Pacs, free_port, until
from support.studies import copies

STUDIES = int(os.environ.get("NACRAD_TEST_FAULTS", 16))
SEED = int(os.environ.get("NACRAD_TEST_SEED", 0))


class Site:
    def __init__(self, data):
        self.port, self.pacs, self.reports = free_port(), Pacs(), []
        self._start = lambda: Node(
            data,
            model="demo",
            send_to=self.pacs.address,
            dicom_port=self.port,
            workers=2,
            retry_seconds=0.1,
        )
        self.node, self.pacs_is_up = self._start(), True

    def kill_service(self):
        self.node.process.kill()
        self.node.process.wait()
        self.node = self._start()

    def kill_workers(self):
        for worker in self.node.workers():
            with suppress(psutil.NoSuchProcess):
                worker.kill()

    def toggle_pacs(self):
        if self.pacs_is_up:
            self.pacs.stop()
        else:
            self.reports += self.pacs.received.queue
            self.pacs = Pacs(self.pacs.port)
        self.pacs_is_up = not self.pacs_is_up


def send(site, paths):
    """As a PACS would: each file again and again, until it is acknowledged."""
    while paths:
        sent = run(peer("storescu"), "-v", "-R", HOST, site.port, *paths)
        acknowledged = (sent.stdout + sent.stderr).count("Received Store Response (Success)")
        paths = paths[acknowledged:]
        if paths:
            until(lambda: site.node.process.poll() is None)


def test_every_acknowledged_seg_ends_with_the_one_result_of_predict(tmp_path):
    chance, write, site = random.Random(SEED), copies(), Site(tmp_path / "data")
    studies = [write(number, tmp_path / "in") for number in range(STUDIES)]
    for paths in studies:
        chance.shuffle(paths)
    faults, moment = [site.toggle_pacs, site.kill_workers, site.kill_service], threading.Event()
    try:
        with ThreadPoolExecutor(4) as pool:
            for first in range(0, STUDIES, 4):
                # From warm workers, so that a fault can fall into any stage.
                until(lambda: site.node.metric("nacrad_workers_ready"))
                sending = [pool.submit(send, site, paths) for paths in studies[first : first + 4]]
                for fault in chance.sample(faults, 3 if first == 0 else chance.randint(1, 3)):
                    moment.wait(chance.uniform(0, 0.8))
                    fault()
                for future in sending:
                    future.result(TIMEOUT)
        if not site.pacs_is_up:
            site.toggle_pacs()
        done = 'nacrad_cases{state="predicted"}'
        until(lambda: site.node.metric(done) == STUDIES)
        until(lambda: not site.node.metric("nacrad_outbox_pending"))
    finally:
        site.node.stop()
        site.pacs.stop()

    assert nacrad("predict", tmp_path / "in", "--model", "demo", "--out", tmp_path / "out").ok
    expected = [dcmread(p) for p in (tmp_path / "out").glob("*.dcm") if "card" not in p.name]
    received = defaultdict(list)
    for report in [*site.reports, *site.pacs.received.queue]:
        received[report.StudyInstanceUID].append(report)
    assert len(expected) == len(received) == STUDIES
    for wanted in expected:
        first, *repeats = received[wanted.StudyInstanceUID]
        assert all(repeat == first for repeat in repeats)
        assert first.SOPInstanceUID == wanted.SOPInstanceUID
        assert reports.probabilities(first) == reports.probabilities(wanted) != []
    listed = nacrad("cases", "list", "--json", "--limit", STUDIES + 1, "--data", tmp_path / "data")
    current = [case["result_uid"] for case in json.loads(listed.out)["cases"]]
    assert sorted(current) == sorted(report.SOPInstanceUID for report in expected)
    assert len(list((tmp_path / "data" / "results").iterdir())) == 3 * STUDIES
