"""A DICOMweb destination whose token expires."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from nacrad_service.delivery.senders import sender_for
from nacrad_service.network.associations import Unreachable
from nacrad_service.settings.peers import WebPeer
from nacrad_service.settings.settings import Settings
from support.network import HOST


class Archive(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200 if self.headers["Authorization"] == "Bearer fresh" else 401)
        self.end_headers()


@pytest.fixture
def url():
    with HTTPServer((HOST, 0), Archive) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://{HOST}:{server.server_port}"
        server.shutdown()


def test_the_token_file_is_read_for_each_delivery(url, tmp_path):
    path = tmp_path / "token"
    with sender_for(WebPeer(url=url, token_file=path), Settings()).session() as send:
        with pytest.raises(Unreachable, match=r"token_file cannot be read \(No such file"):
            send(b"")
        for content, problem in {
            "": "does not hold one token",
            "expired\nfresh": "does not hold one token",
            "expired": r"HTTP 401 \(put a valid token in its token_file",
        }.items():
            path.write_text(content)
            with pytest.raises(Unreachable, match=problem) as raised:
                send(b"")
            assert "expired" not in str(raised.value)
        path.write_text("fresh\n")
        assert send(b"") is None


def test_a_fixed_token_that_is_refused_points_to_the_token_file(url):
    sender = sender_for(WebPeer(url=url, token="old"), Settings())
    with sender.session() as send, pytest.raises(Unreachable, match=r"401 .* use a token_file"):
        send(b"")


def test_a_destination_has_one_way_to_log_in():
    with pytest.raises(ValueError, match="a token or a token_file"):
        WebPeer(url="https://archive.example", token="a", token_file="b")
