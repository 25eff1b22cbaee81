"""Ridge regression can weight each column by its relevance instead of selecting columns."""

import numpy as np
from sklearn.linear_model import Ridge

from nacrad.arrays import Array
from nacrad_training.estimators.base import Classifier, relevance


class RelevanceRidge(Classifier):
    """Fit ridge regression on columns weighted by a `power` of their correlation with the label.

    Power 0 is plain ridge, and a high one approaches a choice of the few best columns. Unlike a
    choice, the weights change little from one sample to the next. `penalty` is relative to the mean
    squared length of a row, so that it suits any number of standardised columns.
    """

    def __init__(self, power: float = 2.0, penalty: float = 0.1) -> None:
        self.power = power
        self.penalty = penalty

    def _learn(self, matrix: Array, labels: Array) -> None:
        strengths = relevance(matrix, labels)
        self.weights_ = (strengths / (strengths.max() or 1)) ** self.power
        weighted = matrix * self.weights_
        alpha = self.penalty * (weighted.var(axis=0).sum() or 1)
        ridge = Ridge(alpha, copy_X=False).fit(weighted, 2.0 * labels - 1)
        self.coef_, self.intercept_ = ridge.coef_ * self.weights_, ridge.intercept_

    def _score(self, matrix: Array) -> Array:
        return np.asarray(matrix @ self.coef_ + self.intercept_)
