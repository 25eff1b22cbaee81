"""A pace tells a peer that is silent or trickles from one that is making progress."""

import time

SLOWEST_BYTES_PER_SECOND = 16 << 10
_MEMORY_SECONDS = 10  # A peer that starts again need not make up for a longer pause.


class Pace:
    """A peer falls behind as time passes, and catches up with each byte. It never gets ahead."""

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self._reached = time.monotonic()

    def note(self, byte_count: int) -> None:
        now, earned = time.monotonic(), byte_count / SLOWEST_BYTES_PER_SECOND
        self._reached = min(now, max(self._reached, now - _MEMORY_SECONDS) + earned)

    def seconds_behind(self) -> float:
        return time.monotonic() - self._reached
