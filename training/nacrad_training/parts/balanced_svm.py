"""An RBF support vector machine on classes balanced by SMOTE."""

import numpy as np
from imblearn.over_sampling import SMOTE, RandomOverSampler
from sklearn.svm import SVC

from nacrad.imaging.volume import Array
from nacrad_training.parts.base import Classifier

NEIGHBOURS = 5


def neighbours_for(labels: Array) -> int:
    """SMOTE's usual five, or as many as the smaller class has."""
    return min(NEIGHBOURS, int(np.bincount(labels).min()) - 1)


class BalancedSVC(Classifier):
    """imbalanced-learn's SMOTE, then scikit-learn's SVC. Its scores are not probabilities."""

    def __init__(self, C: float = 1.0, gamma: float = 0.1, random_state: int = 0) -> None:
        self.C = C
        self.gamma = gamma
        self.random_state = random_state

    def _learn(self, matrix: Array, labels: Array) -> None:
        if neighbours := neighbours_for(labels):
            sampler = SMOTE(k_neighbors=neighbours, random_state=self.random_state)
        else:
            sampler = RandomOverSampler(random_state=self.random_state)
        self.svc_ = SVC(C=self.C, gamma=self.gamma).fit(*sampler.fit_resample(matrix, labels))

    def _score(self, matrix: Array) -> Array:
        return np.asarray(self.svc_.decision_function(matrix))
