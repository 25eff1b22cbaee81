"""The area under the ROC curve (AUC) measures how well scores rank patients."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from nacrad.arrays import Array
from nacrad.refusal import Refusal

_Z_95 = NormalDist().inv_cdf(0.975)


def auc_with_interval(truth: ArrayLike, scores: ArrayLike) -> dict[str, float]:
    """Return the AUC as `value`, with the `low` and `high` ends of DeLong's 95% interval.

    Where DeLong's variance is zero or undefined, as for a perfect ranking, a typical one is used.
    """
    positive, ranked = np.asarray(truth, bool), np.asarray(scores, float)
    if positive.all() or not positive.any():
        raise Refusal("too-few-patients", "An AUC needs both outcomes.", "Add more patients.")
    if not np.isfinite(ranked).all():
        raise Refusal("bad-value", "An AUC needs a score for each patient.", "Leave the rest out.")
    sides = placements(positive, ranked)
    area, counts = float(sides[1].mean()), list(map(len, sides))
    variance = delong_variance(*sides) if min(counts) > 1 else 0
    variance = variance or typical_variance(short_of_perfect(area, len(ranked)), *counts)
    reach = _Z_95 * math.sqrt(variance)
    return {"value": area, "low": max(area - reach, 0.0), "high": min(area + reach, 1.0)}


def rank_auc(truth: Array, scores: Array) -> float:
    """Return the share of pairs in which the positive patient has the higher score.

    `truth` is a boolean mask with both outcomes; nothing is checked. The pairs are counted in
    integers, so equal AUCs are equal to the last bit and a search sees them as a tie.
    """
    negatives, positives = scores[~truth], scores[truth]
    pairs = len(negatives) * len(positives)
    return int(_twice_count_below(positives, negatives).sum()) / (2 * pairs)


def placements(truth: Array, scores: Array) -> tuple[Array, Array]:
    """Return, for each patient, the share of the other class that is ranked on the correct side.

    The first array is for the negatives and the second for the positives. The mean of either is the
    AUC.
    """

    def share_below(own: Array, others: Array) -> Array:
        return np.asarray(_twice_count_below(own, others) / (2 * len(others)))

    negatives, positives = scores[~truth], scores[truth]
    return 1 - share_below(negatives, positives), share_below(positives, negatives)


def _twice_count_below(own: Array, others: Array) -> Array:
    """Return twice the number of `others` below each of `own`, where a tie counts as half."""
    others = np.sort(others)
    return others.searchsorted(own, "left") + others.searchsorted(own, "right")


def delong_variance(*sides: Array) -> float:
    """Return DeLong's variance from the placements of the two classes.

    Given the differences between two models' placements, it is the variance of their difference.
    """
    return float(sum(np.var(side, ddof=1) / len(side) for side in sides))


def typical_variance(area: float, negatives: float, positives: float) -> float:
    """Return Hanley and McNeil's variance, with Newcombe's symmetric counts.

    At an AUC of 0.5, it equals Mann and Whitney's.
    """
    half = (negatives + positives) / 2 - 1
    spread = 1 + half * ((1 - area) / (2 - area) + area / (1 + area))
    return area * (1 - area) * spread / (negatives * positives)


def short_of_perfect(area: float, patients: int) -> float:
    """Move the AUC slightly towards 0.5.

    A perfect ranking of a few patients is no proof that the variance is zero.
    """
    return (area * patients + 1) / (patients + 2)
