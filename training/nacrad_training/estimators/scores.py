"""The figures by which searches judge thousands of candidates, without scikit-learn's checks."""

import numpy as np

from nacrad.arrays import Array
from nacrad.auc import rank_auc


def rounded_auc(labels: Array, scores: Array) -> float:
    """Round the scores first, so that a tie does not depend on the order of summation."""
    return rank_auc(labels == 1, scores.round(12))


def macro_f1(labels: Array, calls: Array) -> float:
    """The mean of both classes' F1. That of one would reward calling everyone the majority."""
    counts = np.bincount(2 * labels + calls, minlength=4).reshape(2, 2)
    return float(np.mean(2 * counts.diagonal() / np.maximum(counts.sum(0) + counts.sum(1), 1)))


def auc_632_plus(apparent: float, out_of_bag: float) -> float:
    """Efron and Tibshirani's (1997), with 0.5 as the AUC of no information."""
    out_of_bag = max(out_of_bag, 0.5)
    overfitting = (apparent - out_of_bag) / (apparent - 0.5) if apparent > out_of_bag else 0
    weight = 0.632 / (1 - 0.368 * overfitting)
    return (1 - weight) * apparent + weight * out_of_bag
