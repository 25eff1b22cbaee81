"""This nearest-neighbour classifier does not break ties between neighbours."""

import numpy as np
from scipy.spatial.distance import cdist

from nacrad.arrays import Array
from nacrad_training.estimators.base import Classifier


class NearestNeighbours(Classifier):
    """Score a row by the share of positives among its `count` nearest rows, minus one half.

    Rows as near as the last of them vote too. scikit-learn would choose among those in a way that
    no ONNX graph can follow, and clinical variables tie all the time.
    """

    TIE = 1e-9  # the rounding error of a squared distance

    def __init__(self, count: int = 5) -> None:
        self.count = count

    def _learn(self, matrix: Array, labels: Array) -> None:
        self.rows_, self.labels_, self.count_ = matrix.copy(), labels, min(self.count, len(labels))

    def _score(self, matrix: Array) -> Array:
        distances = cdist(matrix, self.rows_, "sqeuclidean")
        reach = np.partition(distances, self.count_ - 1, axis=1)[:, [self.count_ - 1]]
        near = distances <= reach + (reach + 1) * self.TIE
        return np.asarray(near @ self.labels_ / near.sum(axis=1) - 0.5)
