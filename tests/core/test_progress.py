from types import SimpleNamespace

import pytest

from nacrad.progress import progress


@pytest.fixture
def lines(monkeypatch):
    """Return a function that reports each (second, number done), and returns the lines."""
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr("nacrad.progress.time", clock)
    monkeypatch.setattr("sys.stderr.isatty", lambda: False)

    def run(total, updates, **options):
        said = []
        with progress("Work", total, said.append, **options) as advance:
            for second, done in updates:
                clock.monotonic = lambda second=second: second
                advance(done)
        return said

    return run


@pytest.mark.parametrize(
    ("at_once", "expected"), [(False, []), (True, ["Work: 3 of 9, about 3 s left"])]
)
def test_quick_work_is_silent_unless_an_estimate_is_asked_for(lines, at_once, expected):
    updates = [(done / 2, done) for done in range(10)]
    assert lines(9, updates, estimate_at_once=at_once) == expected


def test_a_slow_start_does_not_count_towards_the_time_left(lines):
    updates = [(0, 0), (600, 1), (610, 2), (620, 3), (690, 10)]
    assert lines(10, updates) == [
        "Work: 1 of 10",
        "Work: 2 of 10",
        "Work: 3 of 10, about 70 s left",
    ]


def test_resumed_items_do_not_count_towards_the_time_left(lines):
    assert lines(100, [(0, 90), (1, 91), (120, 92)]) == ["Work: 92 of 100, about 8 min left"]


def test_long_work_prints_one_line_for_each_percent(lines):
    assert len(lines(1000, [(60 * done, done) for done in range(1001)])) == 100
