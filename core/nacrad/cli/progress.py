"""Progress on standard error: a bar in a terminal, and otherwise a line now and then."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_LINES = 2.0


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function that takes the number done."""
    if total > 1 and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = *Progress.get_default_columns(), MofNCompleteColumn()
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(description, total=total)
            yield lambda done: bar.update(task, completed=done)
        return
    shown_at, shown_percent = time.monotonic(), -1

    def show(done: int) -> None:
        nonlocal shown_at, shown_percent
        percent = 100 * done // max(total, 1)
        if time.monotonic() > shown_at + _SECONDS_BETWEEN_LINES and shown_percent < percent < 100:
            shown_at, shown_percent = time.monotonic(), percent
            print(f"{description}: {done} of {total}", file=sys.stderr)

    yield show
