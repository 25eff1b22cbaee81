"""This module reads a table's rows as text, from Excel, or from CSV or TSV that may be gzipped."""

import csv
import gzip
import io
import itertools
import re
import zlib
from collections import Counter
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from nacrad.files import read_at_most
from nacrad.refusal import Refusal

MAX_BYTES = 1 << 30
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
FORMULA = r"[=+\-@\t\r]"

Rows = list[list[str]]


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOKS


def unreadable(path: object, reason: str, remedy: str = "Correct the table.") -> Refusal:
    return Refusal("unreadable-table", f"{path} cannot be read: {reason}.", remedy)


def text_rows(path: Path) -> Rows:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = read_at_most(file, MAX_BYTES)
        if len(content) > MAX_BYTES:
            raise unreadable(path, "it is larger than 1 GB", "Leave out unused columns.")
        text = content.decode("utf-8-sig")
        separator = max(",;\t|", key=lambda separator: _usual_width(text, separator))
        rows = csv.reader(io.StringIO(text, None), delimiter=separator, skipinitialspace=True)
        return [[_unguarded(cell.strip()) for cell in row] for row in rows]
    except UnicodeDecodeError as error:
        raise unreadable(path, "it is not UTF-8 text", "Save it as CSV UTF-8.") from error
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise unreadable(path, str(getattr(error, "strerror", None) or error)) from error


def _usual_width(text: str, separator: str) -> tuple[int, int]:
    """Return how many of the first rows share one width above 1, and that width."""
    rows = csv.reader(io.StringIO(text[: 1 << 22], None), delimiter=separator)
    try:
        widths = Counter(len(row) for row in itertools.islice(rows, 50) if len(row) > 1)
    except csv.Error:
        return 0, 0
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def sheet_rows(path: Path) -> dict[str, Rows]:
    """Return the rows of each sheet that is not empty, by the sheet's name."""
    try:
        with CalamineWorkbook.from_path(str(path)) as book:
            sheets = (book.get_sheet_by_name(n, load_merged_cells=False) for n in book.sheet_names)
            filled = {s.name: s.to_python(skip_empty_area=False) for s in sheets if s.height}
    except (OSError, CalamineError) as error:
        raise unreadable(path, str(error)) from error
    return {name: [list(map(_text, row)) for row in rows] for name, rows in filled.items()}


def _text(cell: object) -> str:
    # Excel keeps whole numbers as floats, and an ID of 17 is not "17.0".
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()


def _unguarded(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and re.match(FORMULA, cell[1:]) else cell
