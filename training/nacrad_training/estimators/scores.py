"""Searches rate thousands of candidates by these scores, which skip scikit-learn's checks."""

import numpy as np

from nacrad.arrays import Array
from nacrad.auc import rank_auc


def rounded_auc(labels: Array, scores: Array) -> float:
    """Return the AUC of rounded scores, so that the order of summation cannot break a tie."""
    return rank_auc(labels == 1, scores.round(12))


def macro_f1(labels: Array, calls: Array) -> float:
    """Return the mean F1 of both classes.

    The F1 of one class alone would reward predicting the majority for everyone.
    """
    counts = np.bincount(2 * labels + calls, minlength=4).reshape(2, 2)
    return float(np.mean(2 * counts.diagonal() / np.maximum(counts.sum(0) + counts.sum(1), 1)))


def auc_632_plus(apparent: float, out_of_bag: float) -> float:
    """Return Efron and Tibshirani's (1997) .632+ AUC, with 0.5 as the AUC of no information."""
    out_of_bag = max(out_of_bag, 0.5)
    overfitting = (apparent - out_of_bag) / (apparent - 0.5) if apparent > out_of_bag else 0
    weight = 0.632 / (1 - 0.368 * overfitting)
    return (1 - weight) * apparent + weight * out_of_bag
