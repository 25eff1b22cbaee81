"""This module implements correlation-based feature selection (Hall, 1999)."""

import numpy as np

from nacrad.arrays import Array
from nacrad_training.estimators.base import Selector
from nacrad_training.estimators.selection.information import (
    quantile_levels,
    symmetrical_uncertainty,
)


class CfsSelector(Selector):
    """Keep the subset that correlates most with the label and least within itself.

    It adds the best column at each step, until `patience` steps have not raised `subset_score_`,
    which is Hall's merit. It thus finds the number of columns itself; `order_` lists them.
    """

    def __init__(self, patience: int = 5, bypass: int = 0) -> None:
        self.patience = patience
        self.bypass = bypass

    def _choose(self, matrix: Array, labels: Array) -> list[int]:
        levels, free = quantile_levels(matrix, 4), np.ptp(matrix, axis=0) > 0
        with_label, with_path = symmetrical_uncertainty(levels, labels), np.zeros(len(free))
        path: list[int] = []
        self.subset_score_, size, within = -1.0, 0, 0.0
        while free.any() and len(path) < size + self.patience:
            spread = np.sqrt(len(path) + 1 + 2 * (within + with_path))
            scores = ((with_label[path].sum() + with_label) / spread).round(12)
            best = int(np.where(free, scores, -np.inf).argmax())
            path.append(best)
            free[best], within = False, within + with_path[best]
            with_path += symmetrical_uncertainty(levels, levels[:, best])
            if scores[best] > self.subset_score_:
                self.subset_score_, size = float(scores[best]), len(path)
        self.order_ = path[:size]
        return self.order_
