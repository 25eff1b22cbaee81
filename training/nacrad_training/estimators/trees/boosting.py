"""This is discrete AdaBoost (Freund and Schapire, 1997), with scikit-learn's rate and stops.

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
    SortedColumns,
    Trees,
    allocate_trees,
    as_kernel_input,
    first_trees,
    grow,
    leaf_value,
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
        self.trees_ = _boosted_trees(
            SortedColumns.of(matrix), as_kernel_input(matrix), labels, *constants, random
        )


class BoostedSVC(Classifier):
    """Boost RBF support vector machines. `C` is the penalty for a row of average weight.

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
            stage_weight, continues = _reweigh(weights, wrong, float(self.rate))
            stages.append((duals, bias, stage_weight))
            if not continues:
                break
        self.duals_, self.biases_, stage_weights = map(np.array, zip(*stages, strict=True))
        self.stage_weights_ = stage_weights / (stage_weights.sum() or 1)

    def _score(self, matrix: Array) -> Array:
        margins = self._kernel(matrix) @ self.duals_.T + self.biases_
        return np.asarray(np.where(margins > VOTE_MARGIN, 1.0, -1.0) @ self.stage_weights_)

    def _kernel(self, matrix: Array) -> Array:
        return np.asarray(np.exp(-self.gamma * cdist(matrix, self.rows_, "sqeuclidean")))


@kernel
def _reweigh(weights: Array, wrong: Array, rate: float) -> tuple[float, bool]:
    """Raise the weights of the rows that a stage got wrong.

    Return the stage's weight in the vote, and whether boosting should continue.
    """
    error = 0.0
    for row in range(len(weights)):
        error += weights[row] * wrong[row]
    if error <= 0:
        return 1.0, False
    if error >= 0.5 - 1e-12:
        return 0.0, False
    stage_weight = rate * np.log((1 - error) / error)
    factor = np.exp(stage_weight)
    for row in range(len(weights)):
        weights[row] *= (factor if wrong[row] else 1.0) / (1 + error * (factor - 1))
    return stage_weight, True


@kernel
def _boosted_trees(
    columns: SortedColumns,
    matrix: Array,
    labels: Array,
    stages: int,
    rate: float,
    depth: int,
    random: np.random.Generator,
) -> Trees:
    count, width = matrix.shape
    trees, drawn, gains = allocate_trees(stages, count, depth), np.arange(width), np.zeros(width)
    weights, wrong, total = np.full(count, 1 / count), np.empty(count, np.bool_), 0.0
    for number in range(stages):
        grow(trees, number, columns, labels, weights, depth, width, drawn, gains, random)
        for row in range(count):
            wrong[row] = (leaf_value(trees, number, matrix, row, LEAF, row) > 0) != labels[row]
        stage_weight, continues = _reweigh(weights, wrong, rate)
        total += stage_weight
        for node in range(trees.starts[number], trees.starts[number + 1]):
            if trees.column[node] == LEAF:
                trees.value[node] = stage_weight if trees.value[node] > 0 else -stage_weight
        if not continues:
            break
    trees = first_trees(trees, number + 1)
    for node in range(len(trees.value)):
        if trees.column[node] == LEAF and total > 0:
            trees.value[node] /= total
    return trees
