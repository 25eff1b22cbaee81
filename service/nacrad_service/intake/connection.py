"""A connection is a caller's socket, and knows how long the caller has kept us waiting."""

import io
import socket
from typing import Any

from nacrad_service.network.pace import Pace

_QUICK_ACK = getattr(socket, "TCP_QUICKACK", None)


class PeerConnection(io.RawIOBase):
    def __init__(self, connected: socket.socket, host: str) -> None:
        self.socket, self.host, self.pace = connected, host, Pace()
        self._waits_for_caller = False

    def seconds_behind(self) -> float:
        """A caller is never behind while the service works on what it has sent."""
        return self.pace.seconds_behind() if self._waits_for_caller else 0.0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        # A sender that writes a header and its body apart would wait 40 ms for our ACK.
        if _QUICK_ACK:
            self.socket.setsockopt(socket.IPPROTO_TCP, _QUICK_ACK, 1)
        self._waits_for_caller = True
        self.pace.note(count := self.socket.recv_into(buffer))
        self._waits_for_caller = False
        return count

    def send(self, content: bytes) -> None:
        self._waits_for_caller = True
        self.socket.sendall(content)
        self._waits_for_caller = False
