"""This module selects by minimum redundancy and maximum relevance (Peng, Long and Ding, 2005)."""

import numpy as np

from nacrad.arrays import Array
from nacrad_training.estimators.base import Selector
from nacrad_training.estimators.selection.information import mutual_information, quantile_levels


class MrmrSelector(Selector):
    """Keep `count` columns, and list them in `order_`.

    Each is the one whose information about the label most exceeds its mean information about those
    before it.
    """

    def __init__(self, count: int = 20, bins: int = 4, bypass: int = 0) -> None:
        self.count = count
        self.bins = bins
        self.bypass = bypass

    def _choose(self, matrix: Array, labels: Array) -> list[int]:
        levels = quantile_levels(matrix, self.bins)
        relevance, redundancy = mutual_information(levels, labels), np.zeros(matrix.shape[1])
        # A constant is redundant with nothing, and would otherwise look attractive.
        free = np.ptp(matrix, axis=0) > 0
        self.order_: list[int] = []
        while len(self.order_) < self.count and free.any():
            scores = relevance - redundancy / max(len(self.order_), 1)
            best = int(np.where(free, scores, -np.inf).argmax())
            self.order_.append(best)
            free[best] = False
            redundancy += mutual_information(levels, levels[:, best])
        return self.order_
