"""Progress with the time left: a bar in a terminal, and otherwise a line now and then."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from nacrad.cli.progress import progress

_SECONDS_BETWEEN_LINES = 5.0
_ENOUGH_TO_JUDGE = 3


@contextmanager
def progress_with_time_left(
    description: str, total: int, say: Callable[[str], object]
) -> Iterator[Callable[[int], None]]:
    """Gives a function that takes the number done."""
    if sys.stderr.isatty():
        with progress(description, total) as advance:
            yield advance
        return
    started, shown = time.monotonic(), -math.inf

    def show(done: int) -> None:
        nonlocal started, shown
        now = time.monotonic()
        if done == 1:
            started = now  # the first one's time went into starting processes
        if _ENOUGH_TO_JUDGE <= done < total and now > shown + _SECONDS_BETWEEN_LINES:
            shown, left = now, (now - started) / (done - 1) * (total - done)
            amount = f"{left / 60:.0f} min" if left > 90 else f"{max(left, 1):.0f} s"
            say(f"{description}: {done} of {total}, about {amount} left")

    yield show
