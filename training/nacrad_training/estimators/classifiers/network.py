"""The neural network is scikit-learn's, with its training stopped early."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from nacrad.arrays import Array
from nacrad_training.estimators.base import Classifier


class NeuralNetwork(Classifier):
    """Train a perceptron with one hidden layer, for at most `epochs` epochs of Adam.

    The score is the probability minus one half.
    """

    def __init__(
        self, hidden: int = 9, rate: float = 0.03, epochs: int = 50, random_state: int = 0
    ) -> None:
        self.hidden = hidden
        self.rate = rate
        self.epochs = epochs
        self.random_state = random_state

    def _learn(self, matrix: Array, labels: Array) -> None:
        network = MLPClassifier(
            (self.hidden,),
            learning_rate_init=self.rate,
            max_iter=self.epochs,
            random_state=self.random_state,
        )
        # Stopping early is this network's regularisation.
        with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
            self.network_ = network.fit(matrix, labels)

    def _score(self, matrix: Array) -> Array:
        return np.asarray(self.network_.predict_proba(matrix)[:, 1] - 0.5)
