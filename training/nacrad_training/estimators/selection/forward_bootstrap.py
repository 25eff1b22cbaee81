"""This selector adds columns in the order of mRMR, and rates them by the .632+ bootstrap."""

import numpy as np

from nacrad.arrays import Array
from nacrad_training.estimators.base import Estimator, Selector, Split, fitted_copy, signed_score
from nacrad_training.estimators.scores import auc_632_plus, rounded_auc
from nacrad_training.estimators.selection.mrmr import MrmrSelector


class BootstrapForwardSelector(Selector):
    """Keep as many of mRMR's first `count` columns as give `estimator` the best .632+ AUC.

    `aucs_` has that figure for each number of columns. It is for selection only: the ranking has
    seen the out-of-bag rows.
    """

    def __init__(
        self,
        estimator: Estimator,
        count: int = 8,
        bootstraps: int = 20,
        bypass: int = 0,
        random_state: int = 0,
    ) -> None:
        self.estimator = estimator
        self.count = count
        self.bootstraps = bootstraps
        self.bypass = bypass
        self.random_state = random_state

    def _choose(self, matrix: Array, labels: Array) -> list[int]:
        order = MrmrSelector(self.count).fit(matrix, labels).order_
        splits = bootstrap_splits(labels, self.bootstraps, self.random_state)
        everyone = np.arange(len(labels))
        self.aucs_ = []
        for size in range(1, len(order) + 1):
            chosen = matrix[:, order[:size]]
            missed = [self._auc(chosen, labels, split) for split in splits] or [0.5]
            apparent = self._auc(chosen, labels, (everyone, everyone))
            self.aucs_.append(auc_632_plus(apparent, float(np.mean(missed))))
        return order[: int(np.argmax(np.round(self.aucs_, 12))) + 1] if order else []

    def _auc(self, matrix: Array, labels: Array, split: Split) -> float:
        train, test = split
        fitted = fitted_copy(self.estimator, matrix[train], labels[train])
        return rounded_auc(labels[test], signed_score(fitted, matrix[test]))


def bootstrap_splits(labels: Array, count: int, seed: int) -> list[Split]:
    """Draw bootstrap samples class by class, and pair each with the rows that it missed.

    A sample is left out unless the missed rows are of both classes.
    """
    random, splits = np.random.default_rng(seed), []
    sides = [np.flatnonzero(labels == side) for side in (0, 1)]
    for _ in range(count):
        drawn = np.concatenate([random.choice(rows, len(rows)) for rows in sides])
        missed = np.flatnonzero(np.bincount(drawn, minlength=len(labels)) == 0)
        if 0 < labels[missed].sum() < len(missed):
            splits.append((drawn, missed))
    return splits
