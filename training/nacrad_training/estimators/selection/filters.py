"""These selectors give each column a score, and keep the best columns."""

from abc import abstractmethod

import numpy as np
from scipy.spatial.distance import pdist, squareform

from nacrad.arrays import Array
from nacrad_training.estimators.base import Selector
from nacrad_training.estimators.selection.information import mutual_information, quantile_levels


class Filter(Selector):
    """Keep the `count` columns with the highest `scores_`, and list them in `order_`."""

    def __init__(self, count: int = 10, bypass: int = 0) -> None:
        self.count = count
        self.bypass = bypass

    @abstractmethod
    def _scores(self, matrix: Array, labels: Array) -> Array: ...

    def _choose(self, matrix: Array, labels: Array) -> list[int]:
        self.scores_ = self._scores(matrix, labels)
        order = np.argsort(-self.scores_.round(12), kind="stable")
        self.order_ = list(order[np.ptp(matrix, axis=0)[order] > 0][: self.count].tolist())
        return self.order_


class ChiSquaredSelector(Filter):
    """Score a column by Pearson's statistic for its sum in each class, once scaled from 0 to 1."""

    def _scores(self, matrix: Array, labels: Array) -> Array:
        scaled, share = _unit_range(matrix), labels.mean()
        sums = scaled.sum(axis=0)
        return _ratio((labels @ scaled - share * sums) ** 2, share * (1 - share) * sums)


class FisherSelector(Filter):
    """Score a column by its variance between the classes, divided by that within them."""

    def _scores(self, matrix: Array, labels: Array) -> Array:
        scaled, share = _unit_range(matrix), labels.mean()
        no, yes = scaled[labels == 0], scaled[labels == 1]
        between = share * (1 - share) * (yes.mean(axis=0) - no.mean(axis=0)) ** 2
        return _ratio(between, share * yes.var(axis=0) + (1 - share) * no.var(axis=0))


class GiniSelector(Filter):
    """Score a column by the decrease in Gini impurity at its best cut."""

    def _scores(self, matrix: Array, labels: Array) -> Array:
        order, count = np.argsort(matrix, axis=0), len(labels)
        left = np.arange(1, count)[:, None]
        excess = labels[order].cumsum(axis=0)[:-1] - left * labels.mean()
        can_cut = np.diff(np.take_along_axis(matrix, order, axis=0), axis=0) > 0
        return np.asarray((can_cut * 2 * excess**2 / (left * (count - left))).max(axis=0))


class InformationSelector(Filter):
    """Score a column by the mutual information between its quartiles and the label."""

    def _scores(self, matrix: Array, labels: Array) -> Array:
        return mutual_information(quantile_levels(matrix, 4), labels)


class ReliefFSelector(Filter):
    """Score a column by how much more it differs between near rows of different classes.

    This is Kononenko's (1994) ReliefF. It compares every row with its nearest rows of the other
    class and of its own, by Manhattan distance on columns scaled from 0 to 1.
    """

    def __init__(self, count: int = 10, neighbours: int = 5, bypass: int = 0) -> None:
        self.count = count
        self.neighbours = neighbours
        self.bypass = bypass

    def _scores(self, matrix: Array, labels: Array) -> Array:
        scaled, scores = np.ascontiguousarray(_unit_range(matrix)), np.zeros(matrix.shape[1])
        distances = squareform(pdist(scaled, "cityblock")).round(9)
        np.fill_diagonal(distances, np.inf)
        sides = [np.flatnonzero(labels == side) for side in (0, 1)]
        for rows in sides:
            for others in sides:
                is_own = others is rows
                order = np.argsort(distances[np.ix_(rows, others)], axis=1, kind="stable")
                nearest = others[order[:, : min(self.neighbours, len(others) - is_own)]]
                for ranked in nearest.T:
                    gaps = np.abs(scaled[rows] - scaled[ranked]).sum(axis=0) / nearest.shape[1]
                    scores += -gaps if is_own else gaps
        return scores / len(labels)


def _unit_range(matrix: Array) -> Array:
    spans = np.ptp(matrix, axis=0)
    return np.asarray((matrix - matrix.min(axis=0)) / np.where(spans > 0, spans, 1))


def _ratio(above: Array, below: Array) -> Array:
    return np.asarray(above / np.maximum(below, 1e-12))
