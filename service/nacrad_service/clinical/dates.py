"""This module reads dates as people type them, and refuses one that has two readings."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime
from typing import Literal

from nacrad import Refusal

Order = Literal["dmy", "mdy"]
_TIME = re.compile(r"[T ]\d{1,2}:\d\d.*")
_NUMERIC = re.compile(r"(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{4}|\d\d)\.?")
_PLAIN = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")


def order_of(cells: Iterable[str]) -> Order | None:
    """Return the order of day and month in a column, if any of its dates shows it."""
    found: set[Order] = set()
    for cell in cells:
        if parts := _NUMERIC.fullmatch(_TIME.sub("", cell.strip())):
            found |= {"dmy"} if int(parts[1]) > 12 else {"mdy"} if int(parts[3]) > 12 else set()
    return found.pop() if len(found) == 1 else None


def parse_date(cell: str, order: Order | None = None) -> date:
    text = _TIME.sub("", cell.strip())
    if parts := _NUMERIC.fullmatch(text):
        first, mark, second, year = parts.groups()
        order = (
            order
            or order_of([text])
            or ("dmy" if mark == "." or int(first) == int(second) else None)
        )
        if order is None:
            raise Refusal(
                "ambiguous-date",
                f"{cell!r} could be day first or month first.",
                "Write it as YYYY-MM-DD, or give --date-order.",
            )
        text = " ".join([year, *((second, first) if order == "dmy" else (first, second))])
        spellings: tuple[str, ...] = (f"%{'Y' if len(year) == 4 else 'y'} %m %d",)
    elif re.fullmatch(r"\d{8}", text):
        spellings = ("%Y%m%d",)
    else:
        text, spellings = re.sub(r"[\s,./-]+", " ", text), _PLAIN
    for spelling in spellings:
        with suppress(ValueError):
            if (found := datetime.strptime(text, spelling).date()).year >= 1900:
                return found
    raise Refusal("bad-date", f"{cell[:40]!r} is not a date.", "Write it as YYYY-MM-DD.")
