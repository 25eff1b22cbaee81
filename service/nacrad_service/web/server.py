"""This module runs the HTTP server in a thread of its own."""

import threading
from collections.abc import Callable
from typing import Any

from flask import Flask
from waitress import wasyncore
from waitress.buffers import BytesIOBasedBuffer
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import TcpWSGIServer

MAX_BODY_BYTES = 16 << 30
_CONNECTIONS = 100
_SMALL_BODY_BYTES = 1 << 16


class _Discarded(BytesIOBasedBuffer):
    def append(self, s: Any) -> None:
        pass


class WebServer:
    """`may_upload` tells from a request's Authorization header whether to keep a large body."""

    def __init__(self, app: Flask, host: str, port: int, may_upload: Callable[[str], bool]) -> None:
        class Parser(HTTPRequestParser):
            def parse_header(self, header_plus: bytes) -> None:
                """waitress spools a whole body before the application can refuse it."""
                super().parse_header(header_plus)
                is_large = self.chunked or self.content_length > _SMALL_BODY_BYTES
                if is_large and not may_upload(self.headers.get("AUTHORIZATION", "")):
                    receiver: Any = self.body_rcv
                    receiver.buf = _Discarded()

        self._sockets: dict[Any, Any] = {}
        self._server: Any = TcpWSGIServer(
            app,
            self._sockets,
            host=host,
            port=port,
            # One for each connection, so that no upload can hold up a health probe.
            threads=_CONNECTIONS,
            connection_limit=_CONNECTIONS,
            channel_timeout=30,
            ident="nacrad",
            max_request_body_size=MAX_BODY_BYTES,
            recv_bytes=1 << 20,
        )
        self._server.channel_class = type("Channel", (HTTPChannel,), {"parser_class": Parser})
        self.port = int(self._server.getsockname()[1])
        self._thread = threading.Thread(target=self._server.run, name="http", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._server.task_dispatcher.shutdown()
        # Closed from the server's own thread, whose loop ends when no socket is left.
        self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._sockets))
        self._thread.join()
