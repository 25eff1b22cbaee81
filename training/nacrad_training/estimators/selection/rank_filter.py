"""The first phase of ga-svm keeps the informative columns that raise the matrix's rank."""

import numpy as np

from nacrad.arrays import Array
from nacrad_training.estimators.base import Selector, unit_columns
from nacrad_training.estimators.selection.information import mutual_information, quantile_levels

_ROUNDING = 1e-8


class RankFilter(Selector):
    """Keep each column, in order of information gain, unless the kept columns span it.

    A column counts as spanned if less than `tolerance` of its length is left after projection. Near
    zero, that is an exact test of matrix rank.
    """

    def __init__(self, tolerance: float = 0.3, bins: int = 4, bypass: int = 0) -> None:
        self.tolerance = tolerance
        self.bins = bins
        self.bypass = bypass

    def _choose(self, matrix: Array, labels: Array) -> list[int]:
        self.gains_ = mutual_information(quantile_levels(matrix, self.bins), labels)
        columns = unit_columns(matrix).T.copy()
        basis = np.empty((min(matrix.shape), len(matrix)))
        kept: list[int] = []
        for column in np.argsort(-self.gains_, kind="stable").tolist():
            span, left = basis[: len(kept)], columns[column]
            # Twice, because one projection leaves rounding errors that would pass for rank.
            for _ in range(2):
                left = left - (span @ left) @ span
            if (length := np.linalg.norm(left)) > max(self.tolerance, _ROUNDING):
                basis[len(kept)] = left / length
                kept.append(column)
            if len(kept) == len(matrix) - 1:
                break
        return kept
