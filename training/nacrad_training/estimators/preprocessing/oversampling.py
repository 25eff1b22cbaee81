"""SMOTE balances the classes here, however few patients the smaller one has."""

import numpy as np
from imblearn.over_sampling import SMOTE, RandomOverSampler
from sklearn.base import clone

from nacrad.arrays import Array
from nacrad_training.estimators.base import Classifier, Estimator, signed_score

NEIGHBOURS = 5


def neighbours_for(labels: Array) -> int:
    """Return SMOTE's usual five neighbours, or as many as the smaller class allows."""
    return min(NEIGHBOURS, int(np.bincount(labels).min()) - 1)


def oversampled(
    matrix: Array, labels: Array, seed: int, size: int | None = None
) -> tuple[Array, Array]:
    """Grow the smaller class to `size` rows, or by default to the size of the larger class."""
    if neighbours := neighbours_for(labels):
        sampler = SMOTE(k_neighbors=neighbours, random_state=seed)
    else:
        sampler = RandomOverSampler(random_state=seed)
    if size:
        sampler.set_params(sampling_strategy={int(np.bincount(labels).argmin()): size})
    rows, grown = sampler.fit_resample(matrix, labels)
    return rows, grown


class Oversampled(Classifier):
    """Fit `estimator` on classes that SMOTE has balanced."""

    def __init__(self, estimator: Estimator, random_state: int = 0) -> None:
        self.estimator = estimator
        self.random_state = random_state

    def _learn(self, matrix: Array, labels: Array) -> None:
        self.fitted_ = clone(self.estimator).fit(*oversampled(matrix, labels, self.random_state))

    def _score(self, matrix: Array) -> Array:
        return signed_score(self.fitted_, matrix)
