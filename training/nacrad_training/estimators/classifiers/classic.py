"""Three textbook classifiers, in forms that small tables cannot upset."""

import warnings

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from nacrad.arrays import Array
from nacrad_training.estimators.base import Classifier


class NearestNeighbours(Classifier):
    """The share of positives among the `count` nearest rows, less one half.

    Rows as near as the last of them vote too. scikit-learn would choose among those in a way that
    no graph can follow, and clinical variables tie all the time.
    """

    TIE = 1e-9  # what rounding can make of a squared distance

    def __init__(self, count: int = 5) -> None:
        self.count = count

    def _learn(self, matrix: Array, labels: Array) -> None:
        self.rows_, self.labels_, self.count_ = matrix.copy(), labels, min(self.count, len(labels))

    def _score(self, matrix: Array) -> Array:
        distances = cdist(matrix, self.rows_, "sqeuclidean")
        reach = np.partition(distances, self.count_ - 1, axis=1)[:, [self.count_ - 1]]
        near = distances <= reach + (reach + 1) * self.TIE
        return np.asarray(near @ self.labels_ / near.sum(axis=1) - 0.5)


class NaiveBayes(Classifier):
    """Gaussian. The score is the probability, less one half.

    `smoothing` times the largest variance is added to each, so that a column which is constant in
    one class cannot decide alone.
    """

    def __init__(self, smoothing: float = 1e-3) -> None:
        self.smoothing = smoothing

    def _learn(self, matrix: Array, labels: Array) -> None:
        sides = [matrix[labels == side] for side in (0, 1)]
        floor = self.smoothing * max(matrix.var(axis=0).max(), 1e-6)
        self.means_ = np.array([rows.mean(axis=0) for rows in sides])
        self.variances_ = np.array([rows.var(axis=0) for rows in sides]) + floor
        heights = np.log(np.bincount(labels)) - np.log(self.variances_).sum(axis=1) / 2
        self.intercept_ = float(heights[1] - heights[0])

    def _score(self, matrix: Array) -> Array:
        far = (matrix[:, None] - self.means_) ** 2 / (2 * self.variances_)
        return np.asarray(expit((far[:, 0] - far[:, 1]).sum(axis=1) + self.intercept_) - 0.5)


class NeuralNetwork(Classifier):
    """scikit-learn's perceptron with one hidden layer, after `epochs` of Adam at most.

    The score is the probability, less one half.
    """

    def __init__(
        self, hidden: int = 9, rate: float = 0.03, epochs: int = 50, random_state: int = 0
    ) -> None:
        self.hidden = hidden
        self.rate = rate
        self.epochs = epochs
        self.random_state = random_state

    def _learn(self, matrix: Array, labels: Array) -> None:
        network = MLPClassifier(
            (self.hidden,),
            learning_rate_init=self.rate,
            max_iter=self.epochs,
            random_state=self.random_state,
        )
        # Stopping early is this network's regularisation.
        with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
            self.network_ = network.fit(matrix, labels)

    def _score(self, matrix: Array) -> Array:
        return np.asarray(self.network_.predict_proba(matrix)[:, 1] - 0.5)
