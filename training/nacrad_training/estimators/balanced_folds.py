"""Candidates are compared by their F1 in inner folds that SMOTE has balanced."""

from collections.abc import Sequence

import numpy as np

from nacrad.arrays import Array
from nacrad_training.estimators.base import (
    Estimator,
    Split,
    fitted_copy,
    signed_score,
)
from nacrad_training.estimators.preprocessing.oversampling import oversampled
from nacrad_training.estimators.scores import macro_f1


class BalancedFolds:
    """Hold inner folds whose training rows are balanced once for all candidates."""

    def __init__(self, matrix: Array, labels: Array, splits: list[Split], seed: int) -> None:
        self._folds = [(*oversampled(matrix[a], labels[a], seed), matrix[b]) for a, b in splits]
        self._truth = np.concatenate([labels[test] for _, test in splits])

    def f1(self, classifier: Estimator, chosen: Sequence[list[int] | slice]) -> float:
        """Return the macro F1 of the pooled predictions. `chosen` has each fold's columns."""
        calls = [
            signed_score(fitted_copy(classifier, train[:, columns], labels), test[:, columns]) > 0
            for (train, labels, test), columns in zip(self._folds, chosen, strict=True)
        ]
        return round(macro_f1(self._truth, np.concatenate(calls)), 12)
