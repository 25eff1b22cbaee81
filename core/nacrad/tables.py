"""Tables as people save them: CSV or TSV, gzipped or not, and Excel. Every cell stays text."""

import csv
import gzip
import io
import itertools
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from nacrad.files import read_at_most
from nacrad.refusal import Refusal

MAX_BYTES = 1 << 30

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
SUFFIXES = (".csv", ".tsv", ".txt", ".gz", *_WORKBOOKS)
_COMMA_NUMBER = re.compile(r"[+-]?\d+,\d+([eE][+-]?\d+)?")
_POINT_NUMBER = re.compile(r"[+-]?\d*\.\d+([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[,.]\d{3}")
_FORMULA = r"[=+\-@\t\r]"


@dataclass(frozen=True)
class Table:
    path: Path
    columns: dict[str, list[str]]
    lines: list[int]  # where each row stands in the file
    decimal_comma: bool

    def find(self, name: str) -> str | None:
        """The column of that name, whatever its letter case, spaces and underscores."""
        if name in self.columns:
            return name
        return next((column for column in self.columns if _key(column) == _key(name)), None)

    def plain(self, cell: str) -> str:
        """A number with a decimal point, whichever mark the table uses."""
        if self.decimal_comma and _COMMA_NUMBER.fullmatch(cell):
            return cell.replace(",", ".")
        if self.decimal_comma and _THOUSANDS.fullmatch(cell):
            raise _unreadable(self.path, f"it has decimal commas, so {cell!r} is ambiguous")
        return cell


def _key(name: str) -> str:
    return re.sub(r"[\s_]", "", name.casefold())


def read_table(path: Path) -> Table:
    rows = _workbook_rows(path) if path.suffix.lower() in _WORKBOOKS else _text_rows(path)
    numbered = [(line, row) for line, row in enumerate(rows, 1) if any(row)]
    # A title, or a note, fills few of a row's cells.
    filled = [sum(map(bool, row)) for _, row in numbered]
    most = max(filled, default=0)
    start = next((n for n, count in enumerate(filled) if count > max(1, most / 2)), len(filled))
    if start + 1 >= len(filled):
        raise _unreadable(path, "it has no header with rows below it")
    header = numbered[start][1]
    names = [name for name in header if name]
    if len(set(map(_key, names))) < len(names):
        repeated = Counter(map(_key, names)).most_common(1)[0][0]
        name = next(name for name in names if _key(name) == repeated)
        raise _unreadable(path, f"two columns are named {name}")
    width = max(n for n, name in enumerate(header, 1) if name)
    body = [(line, row) for line, row in numbered[start + 1 :] if row != header]
    for line, row in body:
        if any(row[len(header) :]) or 1 < len(row) < width:
            raise _unreadable(path, f"row {line} has {len(row)} cells, and the header {width}")
    cells = itertools.zip_longest(header, *(row for _, row in body), fillvalue="")
    columns = {name: list(column) for name, *column in cells if name}
    return Table(path, columns, [line for line, _ in body], _has_decimal_commas(columns))


def _has_decimal_commas(columns: dict[str, list[str]]) -> bool:
    """By the first number that can be read in only one way."""
    for cell in itertools.chain.from_iterable(columns.values()):
        comma = _COMMA_NUMBER.fullmatch(cell)
        if (comma or _POINT_NUMBER.fullmatch(cell)) and not _THOUSANDS.fullmatch(cell):
            return bool(comma)
    return False


def _unreadable(path: Path, reason: str, remedy: str = "Correct the table.") -> Refusal:
    return Refusal("unreadable-table", f"{path} cannot be read: {reason}.", remedy)


def _text_rows(path: Path) -> list[list[str]]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = read_at_most(file, MAX_BYTES)
        if len(content) > MAX_BYTES:
            raise _unreadable(path, "it is larger than 1 GB", "Leave out unused columns.")
        text = content.decode("utf-8-sig")
        separator = max(",;\t|", key=lambda separator: _usual_width(text, separator))
        rows = csv.reader(io.StringIO(text, None), delimiter=separator, skipinitialspace=True)
        return [[_unguarded(cell.strip()) for cell in row] for row in rows]
    except UnicodeDecodeError as error:
        raise _unreadable(path, "it is not UTF-8 text", "Save it as CSV UTF-8.") from error
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise _unreadable(path, str(getattr(error, "strerror", None) or error)) from error


def _usual_width(text: str, separator: str) -> tuple[int, int]:
    """How many of the first rows share one width above 1, and that width."""
    rows = csv.reader(io.StringIO(text[: 1 << 22], None), delimiter=separator)
    try:
        widths = Counter(len(row) for row in itertools.islice(rows, 50) if len(row) > 1)
    except csv.Error:
        return 0, 0
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _workbook_rows(path: Path) -> list[list[str]]:
    try:
        with CalamineWorkbook.from_path(str(path)) as book:
            sheets = [
                book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
            ]
            filled = [sheet.to_python(skip_empty_area=False) for sheet in sheets if sheet.height]
    except (OSError, CalamineError) as error:
        raise _unreadable(path, str(error)) from error
    if len(filled) != 1:
        raise _unreadable(path, f"it has {len(filled)} sheets", "Save each sheet as its own file.")
    # Excel keeps whole numbers as floats, and an ID of 17 is not "17.0".
    return [
        [str(c).removesuffix(".0") if isinstance(c, float) else str(c).strip() for c in row]
        for row in filled[0]
    ]


def to_csv(rows: Iterable[Mapping[str, str | float]], header: Sequence[str] = ()) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if not header:
        rows = list(rows)
        header = list(rows[0])
    for cells in itertools.chain([header], ([row.get(n, "") for n in header] for row in rows)):
        writer.writerow([_guarded(cell) if isinstance(cell, str) else cell for cell in cells])
    return text.getvalue().encode(errors="replace")


def _guarded(cell: str) -> str:
    is_number = _POINT_NUMBER.fullmatch(cell) or cell[1:].isdecimal()
    return f"'{cell}" if re.match(_FORMULA, cell) and not (is_number and cell[0] == "-") else cell


def _unguarded(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and re.match(_FORMULA, cell[1:]) else cell
