"""This selector eliminates columns recursively, by the LASSO's weights."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path

from nacrad.arrays import Array
from nacrad_training.estimators.base import Selector


class LassoEliminationSelector(Selector):
    """Drop the column with the smallest weight and fit again, until `count` columns are left.

    `order_` lists those, starting with the one that would be dropped last. `penalty` is a share of
    the penalty at which every weight is zero. Columns must be standardised.
    """

    def __init__(self, count: int = 10, penalty: float = 0.2, bypass: int = 0) -> None:
        self.count = count
        self.penalty = penalty
        self.bypass = bypass

    def _choose(self, matrix: Array, labels: Array) -> list[int]:
        centred, target = matrix - matrix.mean(axis=0), labels - labels.mean()
        covariances = np.abs(target @ centred) / len(labels)
        alpha = max(self.penalty * covariances.max(), 1e-9)
        left, dropped = np.flatnonzero(np.ptp(matrix, axis=0) > 0), []
        while len(left):
            weights = np.abs(_weights(centred[:, left], target, alpha))
            weakest = np.lexsort((covariances[left], weights))
            # Dropping a column without weight changes no other's, so all those go at once.
            dropping = weakest[: max(int((weights == 0).sum()), 1)]
            dropped += left[dropping].tolist()
            left = np.delete(left, dropping)
        self.order_: list[int] = dropped[::-1][: self.count]
        return self.order_


def _weights(centred: Array, target: Array, alpha: float) -> Array:
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        columns = np.asfortranarray(centred)
        path = lasso_path(columns, target, alphas=[alpha], precompute=False, check_input=False)
    return np.asarray(path[1][:, 0])
