"""This selector screens columns by their correlation with the label."""

import numpy as np

from nacrad.arrays import Array
from nacrad_training.estimators.base import Selector, relevance


class CorrelationSelector(Selector):
    """Keep the `count` columns that correlate most with the label, as ANOVA would rank them."""

    def __init__(self, count: int = 300, bypass: int = 0) -> None:
        self.count = count
        self.bypass = bypass

    def _choose(self, matrix: Array, labels: Array) -> list[int]:
        order = np.argsort(-relevance(matrix, labels).round(12), kind="stable")
        return list(order[: self.count].tolist())
