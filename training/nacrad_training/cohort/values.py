"""This module turns a column of features into numbers."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from nacrad import Refusal, clinical
from nacrad.arrays import Array
from nacrad_training.cohort.patients import Patients


def numbers(name: str, cells: Sequence[str], ids: Sequence[str]) -> Array:
    """Return the cells as numbers, with NaN where one is missing."""
    with suppress(ValueError):
        if not np.isinf(values := np.array(cells, float)).any():
            return values
    values = np.full(len(cells), math.nan)
    for n, cell in enumerate(cells):
        if cell.casefold() not in clinical.MISSING:
            if not is_number(cell):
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


def is_number(cell: str) -> bool:
    try:
        return math.isfinite(float(cell))
    except ValueError:
        return False
