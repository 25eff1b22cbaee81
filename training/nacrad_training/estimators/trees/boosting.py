"""Discrete AdaBoost (Freund and Schapire, 1997), with scikit-learn's learning rate and stops.

A score is the stages' weighted vote, from -1 to 1.
"""

import numpy as np
from scipy.spatial.distance import cdist

from nacrad.arrays import Array
from nacrad.kernels import kernel
from nacrad_training.estimators.base import VOTE_MARGIN, Classifier
from nacrad_training.estimators.svm.solver import solve
from nacrad_training.estimators.trees.forest import TreeSum
from nacrad_training.estimators.trees.growth import (
    LEAF,
    Columns,
    Trees,
    first_trees,
    grow,
    leaf_value,
    plain,
    room_for,
)


class BoostedTrees(TreeSum):
    def __init__(
        self, stages: int = 100, rate: float = 0.1, max_depth: int = 4, random_state: int = 0
    ) -> None:
        self.stages = stages
        self.rate = rate
        self.max_depth = max_depth
        self.random_state = random_state

    def _learn(self, matrix: Array, labels: Array) -> None:
        random = np.random.default_rng(self.random_state)
        constants = self.stages, float(self.rate), self.max_depth
        self.trees_ = _boosted_trees(Columns.of(matrix), plain(matrix), labels, *constants, random)


class BoostedSVC(Classifier):
    """On RBF machines, whose penalty `C` is that of a row of average weight.

    scikit-learn's AdaBoost passes weights that sum to 1, which leaves an SVC all but constant.
    """

    def __init__(
        self, stages: int = 100, rate: float = 0.1, C: float = 1.0, gamma: float = 0.1
    ) -> None:
        self.stages = stages
        self.rate = rate
        self.C = C
        self.gamma = gamma

    def _learn(self, matrix: Array, labels: Array) -> None:
        self.rows_, signs = matrix.copy(), 2.0 * labels - 1
        gram, weights = self._kernel(matrix), np.full(len(labels), 1 / len(labels))
        single, stages = gram.astype(np.float32), []
        for _ in range(self.stages):
            duals, bias = solve(single, signs, self.C * len(labels) * weights)
            wrong = (gram @ duals + bias > VOTE_MARGIN) != labels
            say, goes_on = _reweigh(weights, wrong, float(self.rate))
            stages.append((duals, bias, say))
            if not goes_on:
                break
        self.duals_, self.biases_, says = map(np.array, zip(*stages, strict=True))
        self.says_ = says / (says.sum() or 1)

    def _score(self, matrix: Array) -> Array:
        margins = self._kernel(matrix) @ self.duals_.T + self.biases_
        return np.asarray(np.where(margins > VOTE_MARGIN, 1.0, -1.0) @ self.says_)

    def _kernel(self, matrix: Array) -> Array:
        return np.asarray(np.exp(-self.gamma * cdist(matrix, self.rows_, "sqeuclidean")))


@kernel
def _reweigh(weights: Array, wrong: Array, rate: float) -> tuple[float, bool]:
    """A stage's say in the vote, and whether to go on. Rows that it got wrong gain weight."""
    error = 0.0
    for row in range(len(weights)):
        error += weights[row] * wrong[row]
    if error <= 0:
        return 1.0, False
    if error >= 0.5 - 1e-12:
        return 0.0, False
    say = rate * np.log((1 - error) / error)
    rise = np.exp(say)
    for row in range(len(weights)):
        weights[row] *= (rise if wrong[row] else 1.0) / (1 + error * (rise - 1))
    return say, True


@kernel
def _boosted_trees(
    columns: Columns,
    matrix: Array,
    labels: Array,
    stages: int,
    rate: float,
    depth: int,
    random: np.random.Generator,
) -> Trees:
    count, width = matrix.shape
    trees, drawn, gains = room_for(stages, count, depth), np.arange(width), np.zeros(width)
    weights, wrong, says = np.full(count, 1 / count), np.empty(count, np.bool_), 0.0
    for number in range(stages):
        grow(trees, number, columns, labels, weights, depth, width, drawn, gains, random)
        for row in range(count):
            wrong[row] = (leaf_value(trees, number, matrix, row, LEAF, row) > 0) != labels[row]
        say, goes_on = _reweigh(weights, wrong, rate)
        says += say
        for node in range(trees.starts[number], trees.starts[number + 1]):
            if trees.column[node] == LEAF:
                trees.value[node] = say if trees.value[node] > 0 else -say
        if not goes_on:
            break
    trees = first_trees(trees, number + 1)
    for node in range(len(trees.value)):
        if trees.column[node] == LEAF and says > 0:
            trees.value[node] /= says
    return trees
