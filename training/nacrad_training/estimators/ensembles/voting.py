"""These classifiers take a vote among other classifiers."""

from collections.abc import Sequence

import numpy as np
from sklearn.base import clone

from nacrad.arrays import Array
from nacrad_training.estimators.base import (
    VOTE_MARGIN,
    Classifier,
    Estimator,
    fitted_copy,
    signed_score,
)
from nacrad_training.estimators.preprocessing.oversampling import oversampled


class BalancedVote(Classifier):
    """Take a vote among copies of `estimator` that are fitted on balanced samples.

    SMOTE doubles the smaller class. Each voter gets all of it, and a bootstrap sample of the same
    size from the larger class. The score is the share of positive votes, minus one half.
    """

    def __init__(self, estimator: Estimator, bootstraps: int = 200, random_state: int = 0) -> None:
        self.estimator = estimator
        self.bootstraps = bootstraps
        self.random_state = random_state

    def _learn(self, matrix: Array, labels: Array) -> None:
        counts, random = np.bincount(labels), np.random.default_rng(self.random_state)
        matrix, labels = oversampled(matrix, labels, self.random_state, 2 * int(counts.min()))
        smaller = labels == counts.argmin()
        few, many = np.flatnonzero(smaller), np.flatnonzero(~smaller)
        self.voters_ = []
        for _ in range(self.bootstraps):
            rows = random.permutation(np.r_[few, random.choice(many, len(few))])
            self.voters_.append(fitted_copy(self.estimator, matrix[rows], labels[rows]))

    def _score(self, matrix: Array) -> Array:
        votes = sum(signed_score(voter, matrix) > VOTE_MARGIN for voter in self.voters_)
        return np.asarray(votes / len(self.voters_) - 0.5)


class MedianVote(Classifier):
    """Take the median of the voters' scores. With an odd number, that is a majority vote."""

    def __init__(self, voters: Sequence[Estimator]) -> None:
        self.voters = voters

    def _learn(self, matrix: Array, labels: Array) -> None:
        self.voters_ = [clone(voter).fit(matrix, labels) for voter in self.voters]

    def _score(self, matrix: Array) -> Array:
        return np.asarray(
            np.median([signed_score(voter, matrix) for voter in self.voters_], axis=0)
        )
