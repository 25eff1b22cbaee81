"""Destinations that are down, silent or rude, beside one that works."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import reports
from support.command import nacrad
from support.network import HOST, Pacs, case, until
from support.studies import everything, small


def test_each_destination_has_its_own_outbox_and_timeouts(serve, running, pacs, tmp_path):
    rude = running(Pacs(statuses=["abort", 0xA700, 0x0111]))
    with socket.create_server((HOST, 0)) as silent:
        port = silent.getsockname()[1]
        deaf = [f"SILENT@{HOST}:{port}", f"http://{HOST}:{port}/dicom-web"]
        everyone = ",".join([*deaf, rude.address, pacs.address])
        node = serve(send_to=everyone, peer_seconds=1.5, retry_seconds=0.1)
        node.send(everything(small()[1]))
        assert (
            len({rude.next().SOPInstanceUID for _ in range(3)} | {pacs.next().SOPInstanceUID}) == 1
        )
        for destination in deaf:
            node.wait_for(f"not delivered to {destination}: it did not answer", 2)
            assert node.metric(f'nacrad_outbox_age_seconds{{destination="{destination}"}}') > 1
        until(lambda: node.metric("nacrad_outbox_pending") == 4)
        assert len(case(tmp_path / "data", 1)["waiting_for"]) == 2
        assert node.stop() == 0


def test_retry_cuts_a_long_pause_short(serve, running, tmp_path):
    pacs = running(Pacs(statuses=[0xC000]))
    node = serve(send_to=pacs.address, retry_seconds=9999)
    node.send(everything(small()[1]))
    node.wait_for("card delivered")
    pacs.next()
    assert (
        "it answered C000 (Cannot Understand); next" in case(tmp_path / "data", 1)["waiting_for"][0]
    )
    assert nacrad("cases", "retry", 1, "--data", tmp_path / "data").ok
    assert reports.volumes(pacs.next())


def test_stow_counts_only_an_answer_that_says_stored(serve, running):
    item = {"vr": "SQ", "Value": [{}]}
    answers = [
        (307, b""),
        (401, b""),
        (200, b"<html>Please log in</html>"),
        (202, json.dumps({"00081198": item}).encode()),
        (409, b""),
        (200, json.dumps({"00081199": item}).encode()),
        (202, b'<NativeDicomModel><DicomAttribute tag="00081199"/></NativeDicomModel>'),
    ]
    asked = []

    class WebArchive(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            asked.append((self.path, self.headers["Authorization"]))
            status, body = answers.pop(0)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer((HOST, 0), WebArchive) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        node = serve(send_to=f"http://me:secret@{HOST}:{server.server_port}/rs", retry_seconds=0.05)
        node.send(everything(small()[1]))
        node.wait_for(r"(report|card) delivered", 2)
        server.shutdown()
    assert asked == [("/rs/studies", "Basic bWU6c2VjcmV0")] * 7
    assert "secret" not in node.log + node.get("/metrics")[1]
