"""The area under the ROC curve of held-out patients, and its variance."""

from nacrad import auc as discrimination
from nacrad.arrays import Array
from nacrad.auc import short_of_perfect, typical_variance
from nacrad_training.validation.held_out import HeldOut

__all__ = ["auc", "chance_variance", "delong_variance", "short_of_perfect", "typical_variance"]


def placements(held: HeldOut) -> tuple[Array, Array]:
    return discrimination.placements(held.truth, held.scores)


def auc(held: HeldOut) -> float:
    return float(placements(held)[1].mean())


def delong_variance(held: HeldOut, minus: HeldOut | None = None) -> float:
    """Of the AUC, or of its difference from another model's on the same patients."""
    others = placements(minus) if minus else (0, 0)
    sides = (own - other for own, other in zip(placements(held), others, strict=True))
    return discrimination.delong_variance(*sides)


def chance_variance(held: HeldOut) -> float:
    return typical_variance(0.5, *held.classes)
