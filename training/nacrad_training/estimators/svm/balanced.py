"""This RBF support vector machine is fitted on classes that SMOTE has balanced."""

import numpy as np
from sklearn.svm import SVC

from nacrad.arrays import Array
from nacrad_training.estimators.base import Classifier
from nacrad_training.estimators.preprocessing.oversampling import oversampled


class BalancedSVC(Classifier):
    """Apply imbalanced-learn's SMOTE, then scikit-learn's SVC. Scores are not probabilities."""

    def __init__(self, C: float = 1.0, gamma: float = 0.1, random_state: int = 0) -> None:
        self.C = C
        self.gamma = gamma
        self.random_state = random_state

    def _learn(self, matrix: Array, labels: Array) -> None:
        balanced = oversampled(matrix, labels, self.random_state)
        self.svc_ = SVC(C=self.C, gamma=self.gamma).fit(*balanced)

    def _score(self, matrix: Array) -> Array:
        return np.asarray(self.svc_.decision_function(matrix))
