"""These steps limit the influence of outliers, column by column."""

import numpy as np

from nacrad.arrays import Array
from nacrad_training.estimators.base import Rescaler


class Clipper(Rescaler):
    """Clip each column to its training mean, plus or minus `deviations` standard deviations."""

    def __init__(self, deviations: float = 3.0) -> None:
        self.deviations = deviations

    def _learn(self, matrix: Array, labels: Array) -> None:
        mean, reach = matrix.mean(axis=0), self.deviations * matrix.std(axis=0)
        self.low_, self.high_ = mean - reach, mean + reach

    def _apply(self, matrix: Array) -> Array:
        return np.asarray(np.clip(matrix, self.low_, self.high_))


class Squasher(Rescaler):
    """Centre on the median, scale by the 10th to 90th percentile, and bend the tails to +-2.

    Radiomics features are often skewed over orders of magnitude, and one extreme patient would
    otherwise decide a column's weight.
    """

    LIMIT = 2.0

    def _learn(self, matrix: Array, labels: Array) -> None:
        low, self.centre_, high = np.quantile(matrix, [0.1, 0.5, 0.9], axis=0)
        # The deciles of a normal distribution lie 2.56 standard deviations apart.
        spread = np.where(high > low, (high - low) / 2.56, np.ptp(matrix, axis=0))
        self.scale_ = np.where(spread > 0, spread, 1.0)

    def _apply(self, matrix: Array) -> Array:
        scaled = (matrix - self.centre_) / self.scale_
        return np.asarray(scaled / np.sqrt(1 + scaled * scaled / self.LIMIT**2))
