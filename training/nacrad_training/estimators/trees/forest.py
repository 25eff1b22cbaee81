"""This module holds a decision tree, a random forest, and the forest's out-of-bag measures."""

import math
from typing import NamedTuple

import numpy as np

from nacrad.arrays import Array
from nacrad.kernels import inlined, kernel, signed
from nacrad_training.estimators.base import Classifier
from nacrad_training.estimators.trees.growth import (
    LEAF,
    UNLIMITED,
    SortedColumns,
    Trees,
    allocate_trees,
    as_kernel_input,
    first_trees,
    grow,
    leaf_value,
    summed_leaves,
)


class TreeSum(Classifier):
    """A subclass sets `trees_`, whose leaves add up to the score."""

    trees_: Trees

    def _score(self, matrix: Array) -> Array:
        return summed_leaves(
            Trees(*(np.require(a, None, "W") for a in self.trees_)), as_kernel_input(matrix)
        )


class DecisionTree(TreeSum):
    """Score a row by the share of positives in its leaf, minus one half."""

    def __init__(self, max_depth: int | None = None, random_state: int = 0) -> None:
        self.max_depth = max_depth
        self.random_state = random_state

    def _learn(self, matrix: Array, labels: Array) -> None:
        random, once = np.random.default_rng(self.random_state), np.ones((1, len(labels)))
        depth = self.max_depth or UNLIMITED
        self.trees_, _ = _grown(
            SortedColumns.of(matrix), labels, once, depth, matrix.shape[1], random
        )


class RandomForest(TreeSum):
    """Grow Breiman's forest. The score is the leaves' mean share of positives, minus one half.

    `feature_importances_` are the columns' shares of the decrease in Gini impurity.
    """

    def __init__(
        self, trees: int = 100, max_depth: int | None = None, random_state: int = 0
    ) -> None:
        self.trees = trees
        self.max_depth = max_depth
        self.random_state = random_state

    def _learn(self, matrix: Array, labels: Array) -> None:
        random = np.random.default_rng(self.random_state)
        trees, gains, *_ = BaggedForest.grow(matrix, labels, self.trees, random, self.max_depth)
        trees.value[trees.column == LEAF] /= self.trees
        self.trees_, self.feature_importances_ = trees, gains / (gains.sum() or 1)


class BaggedForest(NamedTuple):
    """Hold a forest with its training data, so that columns can be rated on out-of-bag rows."""

    trees: Trees
    gains: Array
    draws: Array  # how often each tree drew each row
    matrix: Array
    labels: Array

    @classmethod
    def grow(
        cls,
        matrix: Array,
        labels: Array,
        count: int,
        random: np.random.Generator,
        max_depth: int | None = None,
    ) -> "BaggedForest":
        rows, tries = len(labels), math.ceil(math.sqrt(matrix.shape[1]))
        picks = random.integers(rows, size=(count, rows)) + rows * np.arange(count)[:, None]
        draws = np.bincount(picks.ravel(), minlength=count * rows).reshape(count, rows) * 1.0
        grown = _grown(
            SortedColumns.of(matrix), labels, draws, max_depth or UNLIMITED, tries, random
        )
        return cls(*grown, draws, as_kernel_input(matrix), labels)

    def out_of_bag_scores(self) -> Array:
        return _out_of_bag(self.trees, self.draws, self.matrix)

    def permutation_z(self, random: np.random.Generator) -> Array:
        """Return the Z score of the accuracy that the trees lose when each column is shuffled.

        The Z score is the mean loss over the trees, divided by its standard error.
        """
        sums, squares = _losses(self.trees, self.draws, self.matrix, self.labels, random)
        mean = sums / len(self.draws)
        error = np.sqrt(np.maximum(squares / len(self.draws) - mean**2, 0) / len(self.draws))
        return np.asarray(mean / np.maximum(error, 1e-9))


@kernel
def _grown(
    columns: SortedColumns,
    labels: Array,
    draws: Array,
    depth: int,
    tries: int,
    random: np.random.Generator,
) -> tuple[Trees, Array]:
    trees, width = allocate_trees(len(draws), len(labels), depth), len(columns.values)
    drawn, gains = np.arange(width), np.zeros(width)
    for number in range(len(draws)):
        grow(trees, number, columns, labels, draws[number], depth, tries, drawn, gains, random)
    return first_trees(trees, len(draws)), gains


@kernel
def _out_of_bag(trees: Trees, draws: Array, matrix: Array) -> Array:
    sums, counts = np.zeros(len(matrix)), np.zeros(len(matrix))
    for number in range(len(draws)):
        for row in range(len(matrix)):
            if draws[number, row] == 0:
                sums[row] += leaf_value(trees, number, matrix, row, LEAF, row)
                counts[row] += 1
    for row in range(len(matrix)):
        sums[row] /= max(counts[row], 1)
    return sums


@kernel
def _losses(
    trees: Trees, draws: Array, matrix: Array, labels: Array, random: np.random.Generator
) -> tuple[Array, Array]:
    """Return each column's losses of accuracy, and their squares, both summed over the trees."""
    sums, squares = np.zeros(matrix.shape[1]), np.zeros(matrix.shape[1])
    last_tree = np.full(matrix.shape[1], -1)
    for number in range(len(draws)):
        missed: Array = np.flatnonzero(draws[number] == 0)
        donors, paths = missed.copy(), np.zeros(len(missed), np.int64)
        right = np.empty(len(missed), np.int64)
        for place, row in enumerate(missed):
            node = trees.starts[number]
            while trees.column[node] != LEAF:
                paths[place] |= _column_bit(trees.column[node])
                node = trees.child[node] + (matrix[row, trees.column[node]] > trees.value[node])
            right[place] = (trees.value[node] > 0) == labels[row]
        for column in trees.column[trees.starts[number] : trees.starts[number + 1]]:
            if column == LEAF or last_tree[column] == number:
                continue
            last_tree[column], lost, bit = number, 0, _column_bit(column)
            for place, row in enumerate(missed):
                swap = place + int(random.random() * (len(missed) - place))
                donors[place], donors[swap] = donors[swap], donors[place]
                if paths[place] & bit:
                    score = leaf_value(trees, number, matrix, row, column, donors[place])
                    lost += right[place] - ((score > 0) == labels[row])
            loss = lost / max(len(missed), 1)
            sums[column], squares[column] = sums[column] + loss, squares[column] + loss * loss
    return sums, squares


@inlined
def _column_bit(column: int) -> int:
    """Return the bit that marks the column in a row's path through a tree.

    A row whose path lacks the bit never meets the column, so shuffling it changes nothing.
    """
    return 1 << (signed(column) % 63)
