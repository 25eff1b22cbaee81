"""Gini classification trees are compiled here, for recipes that grow millions of small ones.

They split as scikit-learn's do, which take about a millisecond each however small the table. Every
column is sorted once. A node then puts its rows in order by marking their ranks in a bit set.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from nacrad.arrays import Array
from nacrad.kernels import inlined, kernel, signed, unsigned

LEAF = -1
UNLIMITED = 1 << 30  # as a depth

_TIE = 1 + 1e-9  # a later split must be better by more than rounding


class SortedColumns(NamedTuple):
    """Each array has a row for each column of the matrix."""

    values: Array  # ascending
    rows: Array  # the row of each of those values
    ranks: Array  # each row's place among those values

    @classmethod
    def of(cls, matrix: Array) -> "SortedColumns":
        columns = np.ascontiguousarray(matrix.T)
        rows = np.argsort(columns, axis=1, kind="stable").astype(np.uint32)
        ranks = np.empty_like(rows)
        np.put_along_axis(ranks, rows, np.arange(len(matrix), dtype=np.uint32), axis=1)
        return cls(np.take_along_axis(columns, rows, axis=1), rows, ranks)


class Trees(NamedTuple):
    """Hold the nodes of several trees, end to end.

    A row goes to the node `child` if its value is at most `value`, and otherwise to the node after
    that one.
    """

    column: Array  # or LEAF
    child: Array
    value: Array  # of a leaf, the share of positives less one half
    starts: Array  # each tree's root, and then the end


@kernel
def allocate_trees(count: int, rows: int, depth: int) -> Trees:
    nodes = count * min(2 * rows, 2 << min(depth, 30))
    links = np.empty((2, nodes), np.int32)
    return Trees(links[0], links[1], np.empty(nodes), np.zeros(count + 1, np.int64))


@kernel
def first_trees(trees: Trees, count: int) -> Trees:
    end = trees.starts[count]
    column, child, value = trees.column[:end], trees.child[:end], trees.value[:end]
    return Trees(column.copy(), child.copy(), value.copy(), trees.starts[: count + 1].copy())


@kernel
def grow(
    trees: Trees,
    number: int,
    columns: SortedColumns,
    labels: Array,
    weights: Array,
    depth: int,
    tries: int,
    drawn: Array,
    gains: Array,
    random: np.random.Generator,
) -> None:
    """Add tree `number` to `trees`, and each column's decrease in impurity to `gains`.

    A node tries `tries` columns, and more while all were constant. It draws them by shuffling
    `drawn`, which holds every column's number.
    """
    values, owners, ranks = columns
    rows, positives = np.flatnonzero(weights > 0), weights * labels
    marks = np.zeros((len(labels) + 63) // 64, np.uint64)
    root = trees.starts[number]
    spans, end = np.empty((2 * len(rows), 3), np.int64), root + 1
    spans[0, 0], spans[0, 1], spans[0, 2] = 0, len(rows), 0
    node = root - 1
    while (node := node + 1) < end:
        low, high, level = spans[node - root, 0], spans[node - root, 1], spans[node - root, 2]
        total, positive, count = 0.0, 0.0, 0
        for place in range(low, high):
            row = unsigned(rows[place])
            total, positive = total + weights[row], positive + positives[row]
            count += labels[row]
        trees.column[node], trees.child[node] = LEAF, 0
        trees.value[node] = positive / total - 0.5
        if level == depth or count in (0, high - low):
            continue
        best, chosen, below, above = -1.0, LEAF, 0.0, 0.0
        for tried in range(len(drawn)):
            if tried >= tries and chosen != LEAF:
                break
            swap = tried + int(random.random() * (len(drawn) - tried))
            drawn[tried], drawn[swap] = drawn[swap], drawn[tried]
            column = unsigned(drawn[tried])
            for place in range(low, high):
                rank = unsigned(ranks[column, unsigned(rows[unsigned(place)])])
                marks[rank >> unsigned(6)] |= unsigned(1) << (rank & unsigned(63))
            left, left_positive, last = 0.0, 0.0, np.inf
            for word in range(len(marks)):
                bits, marks[word] = marks[word], 0
                while bits:
                    rank = unsigned(64 * word) + trailing_zeros(bits)
                    bits &= bits - unsigned(1)
                    value, sides = values[column, rank], left * (total - left)
                    excess = (left_positive * total - positive * left) ** 2
                    if excess > best * sides and value > last and sides > 1e-12 * total * total:
                        best, chosen = _TIE * excess / sides, signed(column)
                        below, above = last, value
                    row = owners[column, rank]
                    left, left_positive = left + weights[row], left_positive + positives[row]
                    last = value
        if chosen == LEAF:
            continue
        middle = low
        for place in range(low, high):
            if values[chosen, ranks[chosen, rows[place]]] <= below:
                rows[middle], rows[place] = rows[place], rows[middle]
                middle += 1
        cut = below / 2 + above / 2
        trees.column[node], trees.child[node] = chosen, end
        trees.value[node] = cut if cut < above else below
        gains[chosen] += 2 * best / total
        for first, beyond in ((low, middle), (middle, high)):
            spans[end - root, 0], spans[end - root, 1] = first, beyond
            spans[end - root, 2] = level + 1
            end += 1
    trees.starts[number + 1] = end


@inlined
def leaf_value(
    trees: Trees, number: int, matrix: Array, row: int, swapped: int, donor: int
) -> float:
    """Return the value of the leaf that `row` reaches, with `donor`'s value in column `swapped`."""
    node = trees.starts[number]
    while trees.column[node] != LEAF:
        column = trees.column[node]
        value = matrix[donor if column == swapped else row, column]
        node = trees.child[node] + (value > trees.value[node])
    return trees.value[node]  # type: ignore[no-any-return]


@kernel
def summed_leaves(trees: Trees, matrix: Array) -> Array:
    sums = np.zeros(len(matrix))
    for number in range(len(trees.starts) - 1):
        for row in range(len(matrix)):
            sums[row] += leaf_value(trees, number, matrix, row, LEAF, row)
    return sums


def as_kernel_input(matrix: Array) -> Array:
    """Make the matrix contiguous and writable; any other array would compile the kernels again."""
    return np.require(matrix, np.float64, ["C", "W"])
