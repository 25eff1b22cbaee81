"""A thread that does a piece of work, then sleeps until it is woken or the next is due."""

import logging
import threading
import traceback
from collections.abc import Callable
from pathlib import Path

log = logging.getLogger(__name__)

_PAUSE_AFTER_ERROR = 5.0


class Loop:
    """`step` returns the seconds until it wants to run again."""

    def __init__(self, name: str, step: Callable[[], float]) -> None:
        self._step = step
        self._woken, self._stopped = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self.failing = False

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self, interrupt: Callable[[], None]) -> None:
        """`interrupt` ends whatever the step may be waiting for."""
        self._stopped.set()
        self._woken.set()
        while self._thread.is_alive():
            interrupt()
            self._thread.join(0.2)

    @property
    def stopping(self) -> bool:
        return self._stopped.is_set()

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def _run(self) -> None:
        while not self._stopped.is_set():
            self._woken.clear()
            try:
                pause = self._step()
            except Exception as error:  # A full disk, say: the state is on disk, so try again.
                self.failing = True
                if not self.stopping:
                    log.error("The %s failed: %s", self._thread.name, without_values(error))
                self._stopped.wait(_PAUSE_AFTER_ERROR)
            else:
                self.failing = False
                if pause > 0 and not self.stopping:
                    self._woken.wait(pause)


def without_values(error: BaseException) -> str:
    """An error's type and place. Its message could quote patient data."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    reason = getattr(error, "strerror", None) or getattr(error, "sqlite_errorname", None)
    where = f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
    return f"{where} ({reason})" if reason else where
