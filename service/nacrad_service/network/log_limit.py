"""This module keeps peers from flooding the log. The metrics still count every event."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable

MAX_EQUAL, MAX_ALIKE = 5, 20
_MAX_LINES = 100  # for libraries that put their values into the template
_PERIOD_SECONDS = 60


class LogLimit(logging.Filter):
    """In each minute, this filter passes a few equal lines, and a few more of one template."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__()
        self._clock, self._lock, self._since = clock, threading.Lock(), clock()
        self._passed: Counter[tuple[str, ...]] = Counter()

    def filter(self, record: logging.LogRecord) -> bool:
        template, line = str(record.msg), record.getMessage()
        limits = {(): _MAX_LINES, (template,): MAX_ALIKE, (template, line): MAX_EQUAL}
        with self._lock:
            if self._clock() - self._since >= _PERIOD_SECONDS:
                self._passed, self._since = Counter(), self._clock()
            room = min(limit - self._passed[key] for key, limit in limits.items())
            if room > 0:
                self._passed.update(list(limits))
        if room == 1:
            record.msg = f"{line} More lines like this are left out for up to a minute."
            record.args = ()
        return room > 0


def limited(log: logging.Logger) -> logging.Logger:
    log.addFilter(LogLimit())
    return log
