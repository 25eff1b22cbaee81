"""Three textbook classifiers, in forms that small tables cannot upset."""

import numpy as np
from scipy.special import expit

from nacrad.arrays import Array
from nacrad_training.estimators.base import Classifier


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
