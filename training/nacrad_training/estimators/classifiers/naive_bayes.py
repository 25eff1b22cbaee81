"""Naive Bayes is scikit-learn's, with a guard against tables in which nothing varies."""

from typing import Any, Self

import numpy as np
from sklearn.naive_bayes import GaussianNB

_LEAST_VARIANCE = 1e-9


class FlooredGaussianNB(GaussianNB):  # type: ignore[misc]
    """Keep every variance of `GaussianNB` above zero.

    `var_smoothing` is relative to the largest variance. If all columns are constant, as a rare
    clinical variable can be in an inner fold, `GaussianNB` divides by zero and predicts NaN.
    """

    var_: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        super().fit(X, y, sample_weight)
        self.var_ = np.maximum(self.var_, _LEAST_VARIANCE)
        return self
