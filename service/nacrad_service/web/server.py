"""This module runs the HTTP server in a thread of its own."""

import logging
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from flask import Flask
from waitress import wasyncore
from waitress.buffers import BytesIOBasedBuffer
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import TcpWSGIServer

from nacrad_service.network.log_limit import limited
from nacrad_service.network.pace import Pace
from nacrad_service.web import access

MAX_BODY_BYTES = 16 << 30
# So many connections may keep the server waiting. Uploads are counted apart, so that strangers
# cannot displace them.
MAX_UPLOADS, MAX_WAITING = 100, 200
_THREADS = 100
_CONNECTIONS = 500  # It is only reached if more requests have come than the threads can answer.
_SMALL_BODY_BYTES = 1 << 16

# Any stranger can make these two write a line.
limited(logging.getLogger("waitress"))
limited(access.log)


class _Discarded(BytesIOBasedBuffer):
    def append(self, s: Any) -> None:
        pass


class _Channel(HTTPChannel):
    """A new connection, or a new upload, displaces the slowest one if there are too many."""

    def __init__(self, server: Any, *arguments: Any, **options: Any) -> None:
        self._pace, self._all = Pace(), server.active_channels
        super().__init__(server, *arguments, **options)
        self._make_room()

    def received(self, data: bytes) -> bool:
        self._pace.note(len(data))
        was_uploading, result = self._is_uploading(), super().received(data)
        if self._is_uploading() and not was_uploading:
            self._pace.restart()
            self._make_room()
        return result

    def send(self, data: bytes, do_close: bool = True) -> int:
        self._pace.note(count := super().send(data, do_close))
        return count

    def service(self) -> None:
        self._pace.restart()
        super().service()
        self._pace.restart()

    def _is_uploading(self) -> bool:
        return getattr(self.request, "is_upload", False)

    def _waits_for_client(self) -> bool:
        return not self.will_close and (not self.requests or self.total_outbufs_len > 0)

    def _make_room(self) -> None:
        is_upload = self._is_uploading()
        alike = [
            channel
            for channel in list(self._all.values())
            if channel._waits_for_client() and channel._is_uploading() == is_upload
        ]
        if len(alike) > (MAX_UPLOADS if is_upload else MAX_WAITING):
            slowest = max(alike, key=lambda channel: channel._pace.seconds_behind())
            # The server's loop closes it. Closed here, its descriptor could be reused too soon.
            slowest.will_close = True
            with suppress(OSError, AttributeError):
                slowest.socket.shutdown(socket.SHUT_RDWR)


class WebServer:
    """`may_upload` tells from a request's path, headers and length whether to keep a large body."""

    def __init__(
        self,
        app: Flask,
        host: str,
        port: int,
        may_upload: Callable[[str, Mapping[str, str], int], bool],
    ) -> None:
        class Parser(HTTPRequestParser):
            is_upload = False
            path: str

            def parse_header(self, header_plus: bytes) -> None:
                """waitress spools a whole body before the application can refuse it."""
                super().parse_header(header_plus)
                is_large = self.chunked or self.content_length > _SMALL_BODY_BYTES
                self.is_upload = is_large and may_upload(
                    self.path, self.headers, self.content_length
                )
                if is_large and not self.is_upload:
                    receiver: Any = self.body_rcv
                    receiver.buf = _Discarded()

        self._sockets: dict[Any, Any] = {}
        self._server: Any = TcpWSGIServer(
            app,
            self._sockets,
            host=host,
            port=port,
            # There are so many that uploads do not hold up a health probe.
            threads=_THREADS,
            asyncore_use_poll=True,  # select() fails on a descriptor above 1023.
            connection_limit=_CONNECTIONS,
            channel_timeout=30,
            ident="nacrad",
            max_request_body_size=MAX_BODY_BYTES,
            recv_bytes=1 << 20,
        )
        self._server.channel_class = type("Channel", (_Channel,), {"parser_class": Parser})
        self.port = int(self._server.getsockname()[1])
        self._thread = threading.Thread(target=self._server.run, name="http", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._server.task_dispatcher.shutdown()
        # Closed from the server's own thread, whose loop ends when no socket is left.
        self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._sockets))
        self._thread.join()
