"""This module turns a column of features, or of a clinical variable, into numbers."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from nacrad import Refusal, clinical
from nacrad.arrays import Array
from nacrad.clinical import Variable
from nacrad.clinical.columns import WrittenColumn, holds_only_0_and_1, read_columns, table_column
from nacrad.clinical.faults import CellFaults
from nacrad.clinical.headings import ColumnHeading
from nacrad.clinical.phrases import EQUIVOCAL_VALUE, Coding
from nacrad.clinical.words import says_nothing
from nacrad_training.cohort.notes import Notes
from nacrad_training.cohort.patients import Patients

MAX_CATEGORIES = 20


def numbers(name: str, cells: Sequence[str], ids: Sequence[str]) -> Array:
    """Return the cells as numbers, with NaN where one is missing."""
    with suppress(ValueError):
        if not np.isinf(values := np.array(cells, float)).any():
            return values
    values = np.full(len(cells), math.nan)
    for n, cell in enumerate(cells):
        if cell.casefold() not in clinical.MISSING:
            if not _is_number(cell):
                raise Refusal(
                    "bad-value",
                    f"Column {name} holds {cell[:40]!r} for patient {ids[n]}.",
                    "Give a number or leave it empty; a column of categories goes in --clinical, "
                    "and a word for no value in --missing.",
                )
            values[n] = float(cell)
    return values


def feature_values(patients: Patients, name: str, lesions: int) -> Array:
    """Return the mean over each patient's rows, of which most rules leave one."""
    each = np.array(
        [numbers(name, patients.cells(name, n) or [], patients.ids) for n in range(lesions)]
    )
    counts = np.isfinite(each).sum(axis=0)
    return np.asarray(np.nansum(each, axis=0) / np.where(counts, counts, math.nan))


def _is_number(cell: str) -> bool:
    try:
        return math.isfinite(float(cell))
    except ValueError:
        return False


def variable_of(column: str, cells: Sequence[str]) -> Variable:
    """Return the standard variable of that name, or else one of the type that the cells suggest."""
    name = clinical.variable_name(column)
    if name in clinical.STANDARD:
        return clinical.STANDARD[name]
    spellings = {cell.casefold() for cell in cells} - clinical.MISSING
    if None not in map(clinical.binary_value, spellings):
        return Variable(name=name, description=column, type="binary")
    if 2 * sum(_is_number(text.removesuffix("%")) for text in spellings) > len(spellings):
        return Variable(name=name, description=column, type="number")
    if len(spellings) > MAX_CATEGORIES:
        raise Refusal(
            "bad-value",
            f"Column {column} has {len(spellings)} different texts.",
            f"Group them into at most {MAX_CATEGORIES} categories.",
        )
    # They would be patients' own words in the bundle, and nothing can be learnt from them.
    if len(spellings) == sum(cell.casefold() in spellings for cell in cells):
        cause = f"Column {column} has another text for every patient."
        raise Refusal("bad-value", cause, "Leave it out of --clinical.")
    categories = tuple(sorted(spellings))
    return Variable(name=name, description=column, type="category", categories=categories)


def clinical_values(
    variable: Variable, cells: Sequence[str], ids: Sequence[str], notes: Notes
) -> Array:
    faults = CellFaults("patient", ids)
    column = _column(variable.name, cells, ColumnHeading(variable.name), variable, None, notes)
    values = _numbers_of(variable, [column], ids, faults, notes)
    faults.refuse("A word for no value goes in --missing.")
    return values


def _column(
    title: str,
    cells: Sequence[str],
    heading: ColumnHeading,
    variable: Variable,
    declared: Coding | None,
    notes: Notes,
) -> WrittenColumn:
    """In a cohort, HER2 of nothing but 0 and 1 is the status. Scores would include a 2 or a 3."""
    is_open = heading.name == "her2" and not (declared or heading.coding or heading.is_ish)
    if is_open and holds_only_0_and_1(cells):
        notes.say(f"Column {title} holds only 0 and 1, so 1 is read as positive, not as 1+.")
        declared = "status"
    return table_column(title, cells, heading, variable, declared)


def _numbers_of(
    variable: Variable,
    columns: Sequence[WrittenColumn],
    ids: Sequence[str],
    faults: CellFaults,
    notes: Notes,
) -> Array:
    if variable.type == "category":
        # A category that the model has not seen is no mistake in the table.
        faults = CellFaults()
    found = read_columns(variable, columns, faults)
    if variable.type == "category":
        rows = zip(ids, found, columns[0].cells, strict=True)
        unseen = [id for id, value, cell in rows if value is None and not says_nothing(cell)]
        notes.about(unseen, f"Counted as missing, as the model has not seen their {variable.name}")
    equivocal = [id for id, value in zip(ids, found, strict=True) if value == EQUIVOCAL_VALUE]
    notes.about(equivocal, f"Counted as missing, as their {variable.name} is equivocal")
    return np.array([value.number if value else None for value in found], float)
