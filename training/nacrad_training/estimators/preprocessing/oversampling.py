"""SMOTE, for however few patients the smaller class has."""

import numpy as np
from imblearn.over_sampling import SMOTE, RandomOverSampler
from sklearn.base import clone

from nacrad.arrays import Array
from nacrad_training.estimators.base import Classifier, Estimator, signed_score

NEIGHBOURS = 5


def neighbours_for(labels: Array) -> int:
    """SMOTE's usual five, or as many as the smaller class has."""
    return min(NEIGHBOURS, int(np.bincount(labels).min()) - 1)


def oversampled(
    matrix: Array, labels: Array, seed: int, size: int | None = None
) -> tuple[Array, Array]:
    """With the smaller class grown to `size`, or else to that of the larger."""
    if neighbours := neighbours_for(labels):
        sampler = SMOTE(k_neighbors=neighbours, random_state=seed)
    else:
        sampler = RandomOverSampler(random_state=seed)
    if size:
        sampler.set_params(sampling_strategy={int(np.bincount(labels).argmin()): size})
    rows, grown = sampler.fit_resample(matrix, labels)
    return rows, grown


class Oversampled(Classifier):
    """`estimator`, fitted on classes that SMOTE has balanced."""

    def __init__(self, estimator: Estimator, random_state: int = 0) -> None:
        self.estimator = estimator
        self.random_state = random_state

    def _learn(self, matrix: Array, labels: Array) -> None:
        self.fitted_ = clone(self.estimator).fit(*oversampled(matrix, labels, self.random_state))

    def _score(self, matrix: Array) -> Array:
        return signed_score(self.fitted_, matrix)
