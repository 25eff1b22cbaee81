"""These selectors start from all columns, and let a classifier decide which to drop."""

from collections.abc import Iterator

import numpy as np

from nacrad.arrays import Array
from nacrad_training.estimators.base import (
    Estimator,
    Selector,
    fitted_copy,
    inner_folds,
    signed_score,
)
from nacrad_training.estimators.scores import rounded_auc
from nacrad_training.estimators.trees.forest import BaggedForest


class CullingSelector(Selector):
    """Drop one column at a time, for as long as that raises a forest's out-of-bag AUC.

    Each step drops the column without which the AUC is highest.
    """

    def __init__(self, trees: int = 100, bypass: int = 0, random_state: int = 0) -> None:
        self.trees = trees
        self.bypass = bypass
        self.random_state = random_state

    def _choose(self, matrix: Array, labels: Array) -> list[int]:
        kept = list(range(matrix.shape[1]))
        self.auc_ = self._auc(matrix, labels)
        while len(kept) > 1:
            fewer = [kept[:place] + kept[place + 1 :] for place in range(len(kept))]
            aucs = [self._auc(matrix[:, columns], labels) for columns in fewer]
            if max(aucs) <= self.auc_:
                break
            kept, self.auc_ = fewer[int(np.argmax(aucs))], max(aucs)
        return kept

    def _auc(self, matrix: Array, labels: Array) -> float:
        # The same bootstraps for every candidate, so that the columns make the difference.
        forest = BaggedForest.grow(
            matrix, labels, self.trees, np.random.default_rng(self.random_state)
        )
        return rounded_auc(labels, forest.out_of_bag_scores())


class EliminationSelector(Selector):
    """Eliminate columns recursively, down to the number with the best AUC in inner folds.

    Each step drops the `share` with the lowest `feature_importances_`, and at least one.
    """

    def __init__(
        self,
        forest: Estimator,
        share: float = 0.25,
        folds: int = 5,
        bypass: int = 0,
        random_state: int = 0,
    ) -> None:
        self.forest = forest
        self.share = share
        self.folds = folds
        self.bypass = bypass
        self.random_state = random_state

    def _choose(self, matrix: Array, labels: Array) -> list[int]:
        aucs: dict[int, list[float]] = {}
        for train, test in inner_folds(labels, self.folds, self.random_state):
            for kept, fitted in self._steps(matrix[train], labels[train]):
                area = rounded_auc(labels[test], signed_score(fitted, matrix[test][:, kept]))
                aucs.setdefault(len(kept), []).append(area)
        self.aucs_ = {size: round(float(np.mean(aucs[size])), 12) for size in sorted(aucs)}
        best = max(self.aucs_, key=self.aucs_.__getitem__)
        return next(kept for kept, _ in self._steps(matrix, labels) if len(kept) == best)

    def _steps(self, matrix: Array, labels: Array) -> Iterator[tuple[list[int], Estimator]]:
        kept = np.arange(matrix.shape[1])
        while len(kept):
            fitted = fitted_copy(self.forest, matrix[:, kept], labels)
            yield kept.tolist(), fitted
            weakest = np.argsort(fitted.feature_importances_, kind="stable")
            kept = np.delete(kept, weakest[: max(int(self.share * len(kept)), 1)])
