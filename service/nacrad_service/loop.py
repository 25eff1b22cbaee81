"""A loop is a thread that does a piece of work, then sleeps until woken or the next is due."""

import logging
import threading
import time
from collections.abc import Callable

log = logging.getLogger(__name__)

_PAUSE_AFTER_ERROR = 5.0
# Commands change the database without a word to the service, so no loop sleeps for longer.
_LONGEST_SLEEP = 1.0
_STOP_SECONDS = 5.0


class Loop:
    """`step` returns the seconds until it wants to run again; `interrupt` cuts it short."""

    def __init__(
        self, name: str, step: Callable[[], float], interrupt: Callable[[], None] = lambda: None
    ) -> None:
        self.name, self._step, self._interrupt = name, step, interrupt
        self._woken, self._stopped = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._failing = False

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def ask_to_stop(self) -> None:
        self._stopped.set()
        self._woken.set()

    def stop(self) -> None:
        """A step that will not end is left behind: all state is on disk."""
        self.ask_to_stop()
        deadline = time.monotonic() + _STOP_SECONDS
        while self._thread.is_alive() and time.monotonic() < deadline:
            self._interrupt()
            self._thread.join(0.1)
        self._interrupt()

    @property
    def stopping(self) -> bool:
        return self._stopped.is_set()

    @property
    def healthy(self) -> bool:
        return self._thread.is_alive() and not self._failing

    def _run(self) -> None:
        while not self._stopped.is_set():
            self._woken.clear()
            try:
                pause = self._step()
            except Exception:  # A full disk, say: the state is on disk, so try again.
                self._failing = True
                if not self.stopping:
                    log.exception("The %s failed", self.name)
                self._stopped.wait(_PAUSE_AFTER_ERROR)
            else:
                self._failing = False
                if pause > 0 and not self.stopping:
                    self._woken.wait(min(pause, _LONGEST_SLEEP))


def backoff(first: float, failures: int) -> float:
    """Return the pause that follows so many earlier failures."""
    return float(min(first * 2 ** min(failures, 20), max(first, 300)))
