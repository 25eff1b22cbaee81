"""The area under the ROC curve, and its variance."""

import numpy as np
from scipy.stats import rankdata

from nacrad.imaging.volume import Array
from nacrad_training.evaluation.held_out import HeldOut


def placements(held: HeldOut) -> tuple[Array, Array]:
    """For each negative and each positive, the share of the other class that it is ranked right to.

    The mean of either is the AUC.
    """
    ranks, (negatives, positives) = rankdata(held.scores), held.classes
    below = [ranks[side] - rankdata(held.scores[side]) for side in (~held.truth, held.truth)]
    return 1 - below[0] / positives, below[1] / negatives


def auc(held: HeldOut) -> float:
    return float(placements(held)[1].mean())


def delong_variance(held: HeldOut, minus: HeldOut | None = None) -> float:
    """Of the AUC, or of its difference from another model's on the same patients."""
    others = placements(minus) if minus else (0, 0)
    sides = (own - other for own, other in zip(placements(held), others, strict=True))
    return float(sum(np.var(side, ddof=1) / len(side) for side in sides))


def typical_variance(area: float, negatives: float, positives: float) -> float:
    """Hanley and McNeil's, with Newcombe's symmetric counts. At 0.5 it is Mann and Whitney's."""
    half = (negatives + positives) / 2 - 1
    spread = 1 + half * ((1 - area) / (2 - area) + area / (1 + area))
    return area * (1 - area) * spread / (negatives * positives)


def chance_variance(held: HeldOut) -> float:
    return typical_variance(0.5, *held.classes)


def short_of_perfect(area: float, patients: int) -> float:
    """A perfect ranking of a few patients is no proof that the variance is zero."""
    return (area * patients + 1) / (patients + 2)
