"""Progress is shown as a bar in a terminal, and otherwise as a line now and then."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_LINES = 5.0
_TIMED_ITEMS_NEEDED = 2  # before the time left is estimated


def _print_to_stderr(line: str) -> None:
    print(line, file=sys.stderr)


@contextmanager
def progress(
    description: str,
    total: int,
    say: Callable[[str], object] = _print_to_stderr,
    *,
    estimate_at_once: bool = False,
) -> Iterator[Callable[[int], None]]:
    """Yield a function that the caller tells how many of the `total` items are done.

    Outside a terminal, `say` is given at most one line for every five seconds and every percent,
    so quick work prints nothing. With `estimate_at_once`, the first estimate of the time left
    does not wait for those seconds.
    """
    if total > 1 and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = *Progress.get_default_columns(), MofNCompleteColumn()
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(description, total=total)
            yield lambda done: bar.update(task, completed=done)
    else:
        yield _ProgressLines(description, total, say, estimate_at_once).update


class _ProgressLines:
    def __init__(
        self, description: str, total: int, say: Callable[[str], object], estimate_at_once: bool
    ) -> None:
        self._description, self._total, self._say = description, total, say
        self._owes_estimate = estimate_at_once
        self._shown_at, self._shown_percent = time.monotonic(), -1
        self._timed_from: tuple[float, int] | None = None

    def update(self, done: int) -> None:
        if not 0 < done < self._total:
            return
        now, percent = time.monotonic(), 100 * done // self._total
        left = self._seconds_left(now, done)
        is_due = now > self._shown_at + _SECONDS_BETWEEN_LINES and percent > self._shown_percent
        line = f"{self._description}: {done} of {self._total}"
        if left is not None:
            amount = f"{left / 60:.0f} min" if left > 90 else f"{max(left, 1):.0f} s"
            line += f", about {amount} left"
            is_due, self._owes_estimate = is_due or self._owes_estimate, False
        if is_due:
            self._shown_at, self._shown_percent = now, percent
            self._say(line)

    def _seconds_left(self, now: float, done: int) -> float | None:
        # The first items are not timed: they waited for processes to start, or were resumed.
        self._timed_from = self._timed_from or (now, done)
        started, untimed = self._timed_from
        if done - untimed < _TIMED_ITEMS_NEEDED:
            return None
        return (now - started) / (done - untimed) * (self._total - done)
