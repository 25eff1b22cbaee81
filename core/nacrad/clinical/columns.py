"""This module reads whole columns, in which the other cells can settle or unsettle a cell."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from nacrad.clinical.faults import CellFaults, bad_value, quoted
from nacrad.clinical.headings import ColumnHeading
from nacrad.clinical.hormone_receptors import ALLRED_PARTS, HIGHEST_LOW
from nacrad.clinical.phrases import ClinicalValue, Coding, WrittenCell
from nacrad.clinical.sizes import column_unit
from nacrad.clinical.spans import bare_number
from nacrad.clinical.variables import Variable
from nacrad.clinical.words import MISSING, plain
from nacrad.refusal import Refusal

# Registries write these for "not done" and "unknown".
_CODES_FOR_NO_VALUE = {77, 88, 97, 98, 99}
# So many HER2 results without one 2+ or 3+ are hardly scores.
_FEWEST_WITHOUT_SCORE = 10


@dataclass(frozen=True)
class WrittenColumn:
    """A statement's field is a column of one cell."""

    title: str
    cells: Sequence[str]
    coding: Coding | None = None
    is_ish: bool = False
    # These cells cannot be trusted in this column, by their plain spelling.
    doubts: Mapping[str, Refusal] = field(default_factory=dict)

    def check(self, row: int) -> str:
        """Return the cell, unless it is in doubt."""
        if self.doubts and (doubt := self.doubts.get(plain(self.cells[row]))):
            raise Refusal(doubt.code, doubt.cause, doubt.remedy)
        return self.cells[row]


def table_column(
    title: str,
    cells: Sequence[str],
    heading: ColumnHeading,
    variable: Variable,
    declared: Coding | None = None,
) -> WrittenColumn:
    """Work out what a column's bare numbers stand for, unless the user has declared it."""
    column = WrittenColumn(title, cells, declared or heading.coding, heading.is_ish)
    spellings = spellings_of(cells)
    numbers = {text: n for text in spellings if (n := bare_number(text)) is not None}
    if variable.name == "her2" and not heading.is_ish:
        return _of_her2(column, spellings, declared)
    if variable.is_receptor and not heading.is_ish:
        column = column if declared else _of_staining(column, numbers)
        return replace(column, doubts={**column.doubts, **_allred_doubts(spellings)})
    if variable.unit == "mm" and not column.coding:
        return replace(column, coding=column_unit(cells))
    return column


def spellings_of(cells: Iterable[str]) -> set[str]:
    return set(map(plain, set(cells))) - MISSING


def _of_her2(column: WrittenColumn, spellings: set[str], declared: Coding | None) -> WrittenColumn:
    if not declared and column.coding == "score" and holds_only_0_and_1(column.cells):
        is_long = sum(bare_number(c) is not None for c in column.cells) >= _FEWEST_WITHOUT_SCORE
        return replace(column, coding=None) if is_long else column
    if any(re.search(r"(?<!her)(?<!\d)\d ?\+|\+[+\d]", text) for text in spellings):
        cause = "Beside scores, a lone + could mean positive, or 1+, which is negative."
        doubt = bad_value(cause, "Write positive or 1+.")
        return replace(column, doubts={"+": doubt, "(+)": doubt})
    return column


def holds_only_0_and_1(cells: Iterable[str]) -> bool:
    return {bare_number(text) for text in spellings_of(cells)} <= {0, 1}


def _of_staining(column: WrittenColumn, numbers: Mapping[str, float]) -> WrittenColumn:
    if column.coding not in (None, "percent"):
        return column
    values, doubts = set(numbers.values()), {}
    # 11 and 12 are also immunoreactive scores.
    telling = {value for value in values if value > HIGHEST_LOW + 2} - _CODES_FOR_NO_VALUE
    highest = max(values, default=math.inf)
    is_percent = highest > 1 if column.coding else bool(telling) and highest <= 100
    for text, value in numbers.items():
        if 0 < value < 1:
            doubts[text] = bad_value(
                f"{quoted(text)} is ambiguous: a spreadsheet that shows 90% holds 0.9.",
                "Write it with %, or declare the coding as percent or as fraction.",
            )
        elif value in _CODES_FOR_NO_VALUE and not (is_percent or telling) and len(values) > 1:
            doubts[text] = bad_value(
                f"{quoted(text)} could be a code for no value.",
                "Write it with % if it is a percentage, or else leave the cell empty.",
            )
    return replace(column, coding="percent" if is_percent else None, doubts=doubts)


def _allred_doubts(spellings: set[str]) -> dict[str, Refusal]:
    """An intensity is at most 3. So a 3+5 puts the order of the column's other sums in doubt."""
    sums = {text: found.groups() for text in spellings if (found := re.search(ALLRED_PARTS, text))}
    if not any(first <= "3" < second for first, second in sums.values()):
        return {}
    doubt = bad_value(
        "Other cells put the intensity before the proportion, so this one has two readings.",
        "Put the proportion first in every cell, or give the percentage.",
    )
    return {text: doubt for text, parts in sums.items() if min(parts) < max(parts) <= "3"}


def with_dashes_doubted(
    column: WrittenColumn, receptors: Collection[WrittenColumn] = ()
) -> WrittenColumn:
    """Doubt a table's dashes unless they stand beside a plus. Beside words, one may mean no value.

    A receptor's column of nothing but dashes passes if another of the `receptors` uses a plus.
    An ISH is often not done, so its column never does.
    """
    spellings = spellings_of(column.cells)
    if "-" not in spellings or "+" in spellings:
        return column
    is_status = len(spellings) == 1 and not column.is_ish
    if is_status and any("+" in spellings_of(other.cells) for other in receptors):
        return column
    doubt = bad_value(
        "Here a dash could mean negative or no value.", "Write the word, or leave the cell empty."
    )
    return replace(column, doubts={**column.doubts, "-": doubt})


def check_dashes(columns: Mapping[str, Sequence[str]]) -> None:
    """Refuse the first of these columns whose dashes are in doubt."""
    for title, cells in columns.items():
        if doubts := with_dashes_doubted(WrittenColumn(title, cells)).doubts:
            raise doubts["-"].about(title)


def read_columns(
    variable: Variable, columns: Sequence[WrittenColumn], faults: CellFaults
) -> list[ClinicalValue | None]:
    """Read each row of one variable's columns. A row that says nothing, or is bad, gives None."""
    title = " with ".join(column.title for column in columns)
    known: dict[tuple[str, ...], ClinicalValue | Refusal | None] = {}
    found: list[ClinicalValue | None] = []
    for row, texts in enumerate(zip(*(column.cells for column in columns), strict=True)):
        if texts not in known:
            try:
                cells = [WrittenCell(c.check(row), c.coding, c.is_ish) for c in columns]
                known[texts] = variable.read(cells)
            except Refusal as refusal:
                known[texts] = refusal.detached()
        if isinstance(value := known[texts], Refusal):
            faults.add(row, title, value)
        found.append(None if isinstance(value, Refusal) else value)
    return found
