"""Selection by the LASSO."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV

from nacrad.imaging.volume import Array
from nacrad_training.parts.base import Selector, inner_folds, relevance


class LassoSelector(Selector):
    """Keeps the columns with a weight, at the penalty with the least error in inner folds.

    Where that is none, it keeps the one that would enter first. Columns must be standardised.
    """

    def __init__(self, folds: int = 5, bypass: int = 0, random_state: int = 0) -> None:
        self.folds = folds
        self.bypass = bypass
        self.random_state = random_state

    def _choose(self, matrix: Array, labels: Array) -> list[int]:
        folds = inner_folds(labels, self.folds, self.random_state)
        lasso = LassoCV(alphas=20, eps=0.05, tol=1e-3, cv=folds, precompute=False)
        with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
            weights = lasso.fit(matrix, labels).coef_
        first = int(relevance(matrix, labels).argmax())
        return np.flatnonzero(np.abs(weights) > 1e-12).tolist() or [first]
