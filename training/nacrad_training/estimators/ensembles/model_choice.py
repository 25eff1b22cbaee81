"""A classifier is chosen among several by its F1 in inner folds."""

from collections.abc import Sequence

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import LeaveOneOut

from nacrad.arrays import Array
from nacrad_training.estimators.balanced_folds import BalancedFolds
from nacrad_training.estimators.base import (
    Classifier,
    Estimator,
    inner_folds,
    signed_score,
)
from nacrad_training.estimators.preprocessing.oversampling import oversampled


class BestClassifier(Classifier):
    """Fit the one of `members` that has the best of `f1s_`, on classes balanced by SMOTE.

    If `folds` is None, the members are compared by leaving out one row at a time.
    """

    def __init__(
        self, members: Sequence[Estimator], folds: int | None = 5, random_state: int = 0
    ) -> None:
        self.members = members
        self.folds = folds
        self.random_state = random_state

    def _learn(self, matrix: Array, labels: Array) -> None:
        splits = inner_folds(labels, self.folds or 2, self.random_state)
        splits = splits if self.folds else list(LeaveOneOut().split(labels))
        balanced = BalancedFolds(matrix, labels, splits, self.random_state)
        self.f1s_ = [balanced.f1(member, [slice(None)] * len(splits)) for member in self.members]
        best = self.members[int(np.argmax(self.f1s_))]
        self.fitted_ = clone(best).fit(*oversampled(matrix, labels, self.random_state))

    def _score(self, matrix: Array) -> Array:
        return signed_score(self.fitted_, matrix)
