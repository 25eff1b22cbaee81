"""Intervals and tests: for folds that share their training patients, and for separate samples."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from nacrad.arrays import Array
from nacrad.auc import short_of_perfect, typical_variance
from nacrad.bundle.manifest import Difference, Estimate, Validation
from nacrad_training.validation.auc import auc, chance_variance, delong_variance
from nacrad_training.validation.held_out import HeldOut
from nacrad_training.validation.metrics import Figure, figures

ALPHA = 0.05


class Inference(ABC):
    test: str  # the name of its paired test

    @abstractmethod
    def figures(self, parts: Sequence[HeldOut]) -> dict[str, Figure]: ...

    @abstractmethod
    def _chance(self, parts: Sequence[HeldOut]) -> Figure:
        """The AUC, with the variance under which it is tested against 0.5."""

    @abstractmethod
    def _gain(self, first: Sequence[HeldOut], second: Sequence[HeldOut]) -> Figure: ...

    @abstractmethod
    def _distribution(self, parts: Sequence[HeldOut]) -> Any: ...

    def validation(
        self, parts: Sequence[HeldOut], method: str, found: dict[str, Figure] | None = None
    ) -> Validation:
        """`found` replaces the figures of `parts`, which still decide the verdict."""
        distribution, (area, variance) = self._distribution(parts), self._chance(parts)
        p_value = float(distribution.sf((area - 0.5) / np.sqrt(variance)))
        everyone = HeldOut.pooled(parts)
        truth = everyone.truth[np.unique(everyone.rows, return_index=True)[1]]
        metrics = {
            name: _estimate(figure, distribution, lowest=0)
            for name, figure in (found or self.figures(parts)).items()
        }
        return Validation(
            method=method,
            patients=len(truth),
            positives=int(truth.sum()),
            metrics=metrics,
            p_value=p_value,
            beats_chance=p_value < ALPHA and metrics["auc"].value > 0.5,
        )

    def difference(self, first: Sequence[HeldOut], second: Sequence[HeldOut]) -> Difference:
        """In AUC, between two models that scored the same patients."""
        distribution, gain = self._distribution(first), self._gain(first, second)
        # With no variance, the two differ in the same way everywhere, which a few patients can.
        distance = abs(gain.value) / np.sqrt(gain.variance) if gain.variance > 1e-18 else 0
        return Difference(
            test=self.test,
            auc=_estimate(gain, distribution, lowest=-1),
            p_value=float(2 * distribution.sf(distance)),
        )


def _estimate(figure: Figure, distribution: Any, lowest: float) -> Estimate:
    reach = float(distribution.ppf(1 - ALPHA / 2) * np.sqrt(figure.variance))
    value = figure.value
    return Estimate(value=value, low=max(value - reach, lowest), high=min(value + reach, 1))


@dataclass(frozen=True)
class Resampled(Inference):
    """Means over the folds of repeated k-fold validation, with Nadeau and Bengio's variance.

    Repeats deal the same patients again, so the spread between folds can by chance be smaller
    than folds of that size must have. It is never taken to be.
    """

    folds: int
    repeats: int
    test = "corrected resampled t-test"

    def figures(self, parts: Sequence[HeldOut]) -> dict[str, Figure]:
        each, everyone = [figures(part) for part in parts], HeldOut.pooled(parts)
        values = self._areas(parts)
        area = short_of_perfect(float(values.mean()), len(np.unique(everyone.rows)))
        least = np.mean([typical_variance(area, *part.classes) for part in parts])
        return {"auc": self._mean(values, float(least))} | {
            name: self._mean(np.array([fold[name].value for fold in each]), variance * len(parts))
            for name, (_, variance) in figures(everyone).items()
        }

    def _chance(self, parts: Sequence[HeldOut]) -> Figure:
        least = np.mean([chance_variance(part) for part in parts])
        return self._mean(self._areas(parts), float(least))

    def _gain(self, first: Sequence[HeldOut], second: Sequence[HeldOut]) -> Figure:
        return self._mean(self._areas(first) - self._areas(second), 0)

    def _distribution(self, parts: Sequence[HeldOut]) -> Any:
        return stats.t(len(parts) - 1)

    def _areas(self, parts: Sequence[HeldOut]) -> Array:
        return np.array([auc(part) for part in parts])

    def _mean(self, values: Array, least: float) -> Figure:
        correction = 1 / (self.folds * self.repeats) + 1 / (self.folds - 1)
        return Figure(float(values.mean()), max(float(values.var(ddof=1)), least) * correction)


@dataclass(frozen=True)
class Separate(Inference):
    """Samples with no patient in common: an external table, or the sites of a cohort.

    The AUC compares patients within a sample only, because a model that recognised a site with
    more responders would otherwise look skilled. `inflation` widens every variance, for samples
    that were in each other's training data.
    """

    inflation: float = 1.0
    test: str = "DeLong's test"

    def figures(self, parts: Sequence[HeldOut]) -> dict[str, Figure]:
        each = []
        for part in rankable(parts):
            area = auc(part)
            imperfect = short_of_perfect(area, len(part.rows))
            fallback = typical_variance(imperfect, *part.classes)
            each.append(Figure(area, delong_variance(part) or fallback))
        return {"auc": self._mean(parts, each)} | {
            name: Figure(value, variance * self.inflation)
            for name, (value, variance) in figures(HeldOut.pooled(parts)).items()
        }

    def _chance(self, parts: Sequence[HeldOut]) -> Figure:
        each = [Figure(auc(part), chance_variance(part)) for part in rankable(parts)]
        return self._mean(parts, each)

    def _gain(self, first: Sequence[HeldOut], second: Sequence[HeldOut]) -> Figure:
        each = [
            Figure(auc(one) - auc(other), delong_variance(one, other))
            for one, other in zip(rankable(first), rankable(second), strict=True)
        ]
        return self._mean(first, each)

    def _distribution(self, parts: Sequence[HeldOut]) -> Any:
        return stats.norm()

    def _mean(self, parts: Sequence[HeldOut], each: Sequence[Figure]) -> Figure:
        weights, (values, variances) = precision_weights(rankable(parts)), np.array(each).T
        return Figure(float(weights @ values), float(weights**2 @ variances) * self.inflation)


def rankable(parts: Sequence[HeldOut]) -> list[HeldOut]:
    """Those with enough of both classes for an AUC and its variance."""
    return [part for part in parts if min(part.classes) >= 2]


def precision_weights(parts: Sequence[HeldOut]) -> Array:
    weights = np.array([1 / chance_variance(part) for part in parts])
    return np.asarray(weights / weights.sum())
