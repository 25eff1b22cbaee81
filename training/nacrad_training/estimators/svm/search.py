"""These classifiers search for an SVM's columns, C and gamma, and then fit the best candidate."""

from abc import abstractmethod

import numpy as np
from sklearn.utils.validation import check_is_fitted

from nacrad.arrays import Array
from nacrad_training.estimators.base import Classifier
from nacrad_training.estimators.svm.balanced import BalancedSVC
from nacrad_training.estimators.svm.fitness import Candidate, SvmFitness


class SearchedSVC(Classifier):
    """A subclass implements `_search`. Columns must be standardised."""

    random_state: int

    @abstractmethod
    def _search(self, matrix: Array, labels: Array) -> Candidate: ...

    def _learn(self, matrix: Array, labels: Array) -> None:
        winner = self._search(matrix, labels)
        self.support_ = np.isin(np.arange(matrix.shape[1]), winner.columns)
        svm = BalancedSVC(winner.C, winner.gamma, self.random_state)
        self.svm_ = svm.fit(matrix[:, self.support_], labels)

    def _score(self, matrix: Array) -> Array:
        return self.svm_.decision_function(matrix[:, self.support_])

    def get_support(self) -> Array:
        check_is_fitted(self)
        return self.support_


def best_on_grid(fitness: SvmFitness, columns: tuple[int, ...]) -> Candidate:
    """Return the best C and gamma of a grid. Among equals, the smoothest machine wins."""
    grid = (
        Candidate(columns, 2.0**penalty, 2.0**width / len(columns))
        for penalty in (-1, 1, 3, 5)
        for width in (-4, -2, 0, 1)
    )
    return max(grid, key=fitness)


class GridSVC(SearchedSVC):
    """Use every column, with the best C and gamma of a grid."""

    def __init__(self, folds: int = 5, random_state: int = 0) -> None:
        self.folds = folds
        self.random_state = random_state

    def _search(self, matrix: Array, labels: Array) -> Candidate:
        fitness = SvmFitness(matrix, labels, self.folds, self.random_state)
        return best_on_grid(fitness, tuple(range(matrix.shape[1])))


class ForwardSVC(SearchedSVC):
    """Add up to `max_features` columns one by one, keep the best step, and then search the grid."""

    def __init__(self, max_features: int = 10, folds: int = 5, random_state: int = 0) -> None:
        self.max_features = max_features
        self.folds = folds
        self.random_state = random_state

    def _search(self, matrix: Array, labels: Array) -> Candidate:
        fitness = SvmFitness(matrix, labels, self.folds, self.random_state)

        def accuracy(columns: tuple[int, ...]) -> float:
            return fitness(Candidate(columns, 1.0, 1 / len(columns)))

        path: list[tuple[int, ...]] = [()]
        for _ in range(min(self.max_features, matrix.shape[1])):
            longer = ((*path[-1], new) for new in range(matrix.shape[1]) if new not in path[-1])
            path.append(max(longer, key=accuracy))
        return best_on_grid(fitness, max(path[1:], key=accuracy))
