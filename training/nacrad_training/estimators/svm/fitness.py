"""Fitness is how well `BalancedSVC` does in inner folds, with given columns, C and gamma."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nacrad.arrays import Array
from nacrad_training.estimators.base import inner_folds
from nacrad_training.estimators.preprocessing.oversampling import neighbours_for
from nacrad_training.estimators.svm.solver import MAX_POINTS, held_out_scores


class Candidate(NamedTuple):
    columns: tuple[int, ...]
    C: float
    gamma: float


class _Fold:
    def __init__(self, matrix: Array, labels: Array, train: Array, test: Array, seed: int) -> None:
        self.train, self.test = matrix[train].T.copy(), matrix[test].T.copy()
        self.labels, self.truth = labels[train].astype(np.int64), labels[test] == 1
        self.shares = 0.5 / np.bincount(labels[test])[labels[test]]
        self.neighbours = neighbours_for(self.labels)
        # SMOTE's draws do not depend on the columns. These are the ones it makes with this seed.
        smaller, larger = sorted(np.bincount(self.labels).tolist())
        random = np.random.RandomState(seed)
        pairs = smaller * max(self.neighbours, 1)
        self.picks = random.randint(pairs, size=larger - smaller).astype(np.int64)
        self.steps = random.uniform(size=larger - smaller)


class SvmFitness:
    """Rate a candidate by its mean balanced accuracy in stratified folds, with SMOTE in each."""

    def __init__(self, matrix: Array, labels: Array, folds: int, seed: int) -> None:
        if 2 * len(labels) > MAX_POINTS:
            raise ValueError(f"The search takes at most {MAX_POINTS // 2} samples.")
        self._folds = [_Fold(matrix, labels, *s, seed) for s in inner_folds(labels, folds, seed)]

    def __call__(self, candidate: Candidate) -> float:
        pairs = zip(self._folds, self.scores(candidate), strict=True)
        total = sum(fold.shares @ ((scores > 0) == fold.truth) for fold, scores in pairs)
        return round(float(total) / len(self._folds), 12)

    def scores(self, candidate: Candidate) -> Iterator[Array]:
        """Yield the decision values of each fold's held-out rows."""
        chosen = np.array(candidate.columns, np.int64)
        for fold in self._folds:
            yield held_out_scores(
                fold.train,
                fold.labels,
                fold.test,
                chosen,
                fold.neighbours,
                fold.picks,
                fold.steps,
                float(candidate.C),
                float(candidate.gamma),
            )
