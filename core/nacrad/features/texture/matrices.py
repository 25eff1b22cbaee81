"""Texture matrices are held as lists of entries, and every formula works on that form.

A lesion gives a few large matrices, and a map many small ones. Both arrive here, so they share
their formulas.
"""

import math
from typing import NamedTuple

import numpy as np

from nacrad.arrays import Array
from nacrad.kernels import inlined, kernel, unsigned

_SMALL_LOGS = np.log2(np.arange(512).clip(1))


class Entries(NamedTuple):
    """Matrix m has the entries from `starts[m]` to `starts[m + 1]`. Those of one cell add up."""

    rows: Array
    columns: Array
    weights: Array
    starts: Array

    @classmethod
    def allocate(cls, matrices: int, entries: int) -> "Entries":
        """Allocate one entry more than asked, so that a kernel can write one and discard it."""
        rows, columns = np.empty((2, entries + 1), np.uint16)
        return cls(rows, columns, np.empty(entries + 1), np.zeros(matrices + 1, np.int64))

    @classmethod
    def of(cls, matrix: Array) -> "Entries":
        entries = cls.allocate(1, matrix.size)
        _list_cells(matrix, entries)
        return entries

    def merged(self, weights: Array) -> "Entries":
        """Return the weighted sum of every `len(weights)` matrices."""
        each = np.resize(weights, len(self.starts) - 1).repeat(np.diff(self.starts))
        starts = self.starts[:: len(weights)].copy()
        return Entries(self.rows, self.columns, self.weights[: len(each)] * each, starts)


@inlined
def put(entries: Entries, at: int, row: int, column: int, weight: float) -> None:
    entries.rows[unsigned(at)] = row
    entries.columns[unsigned(at)] = column
    entries.weights[unsigned(at)] = weight


@inlined
def span(entries: Entries, matrix: int) -> range:
    return range(unsigned(entries.starts[matrix]), unsigned(entries.starts[matrix + 1]))


@inlined
def log2(count: float) -> float:
    """Return the binary logarithm, from a table for small whole numbers. It gives 0 for 0."""
    whole = int(count)
    return _SMALL_LOGS[unsigned(whole)] if whole == count and whole < 512 else math.log2(count)


@inlined
def spread(
    entries: Entries, matrix: int, per_row: int, per_column: int, zeros: Array
) -> tuple[float, float]:
    """Return the entropy and the sum of squares of the shares, pooled by a linear key."""
    total = logs = squares = 0.0
    for n in span(entries, matrix):
        key = unsigned(entries.rows[n] * per_row + entries.columns[n] * per_column)
        zeros[key] += entries.weights[n]
    for n in span(entries, matrix):
        key = unsigned(entries.rows[n] * per_row + entries.columns[n] * per_column)
        count, zeros[key] = zeros[key], 0.0
        total += count
        logs += count * log2(count)
        squares += count * count
    return log2(total) - logs / total, squares / total**2


@inlined
def level_counts(pairs: Entries, matrix: int, zeros: Array, levels: Array) -> tuple[int, float]:
    """Add the marginal of a symmetric matrix to `zeros`, and list the `levels` that occur.

    Return the number of those levels, and the matrix's sum. The caller must clear `zeros` again.
    """
    count, total = 0, 0.0
    for n in span(pairs, matrix):
        weight = pairs.weights[n]
        total += 2 * weight
        for level in (pairs.rows[n], pairs.columns[n]):
            if zeros[level] == 0 and weight > 0:
                levels[count] = level
                count += 1
            zeros[level] += weight
    return count, total


@kernel
def _list_cells(matrix: Array, entries: Entries) -> None:
    at = 0
    for row in range(matrix.shape[0]):
        for column in range(matrix.shape[1]):
            put(entries, at, row, column, matrix[row, column])
            at += matrix[row, column] > 0
    entries.starts[1] = at


@kernel
def mean_by_region(values: Array, regions: int) -> Array:
    """Average [feature, matrix] to [feature, region], leaving out the NaN of empty matrices."""
    each = values.shape[1] // regions
    means = np.empty((len(values), regions))
    for feature in range(len(values)):
        for region in range(regions):
            total = known = 0.0
            for matrix in range(region * each, (region + 1) * each):
                value = values[feature, unsigned(matrix)]
                total += 0.0 if math.isnan(value) else value
                known += not math.isnan(value)
            means[feature, region] = total / known
    return means
