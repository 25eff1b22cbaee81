"""Several models are compared on the same patients and folds, with a paired test of each two."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nacrad.arrays import Array
from nacrad.bundle.manifest import Difference, Validation
from nacrad_training.validation.running import TrialResult
from nacrad_training.validation.schemes import Scheme


@dataclass(frozen=True)
class ComparedModel:
    validation: Validation
    adjusted: float  # its p against chance, with Holm's correction for the number of models
    inputs: float  # the median number that a fold used
    offered: int


@dataclass(frozen=True)
class Pair:
    better: str  # the one with the higher AUC
    worse: str
    difference: Difference
    adjusted: float  # with Holm's correction for the number of pairs


@dataclass(frozen=True)
class Comparison:
    scheme: Scheme
    outcomes: Mapping[str, TrialResult]
    entries: dict[str, ComparedModel]
    pairs: list[Pair]  # the pairs of the model with the highest AUC come first

    @classmethod
    def of(
        cls,
        scheme: Scheme,
        outcomes: Mapping[str, TrialResult],
        owners: Mapping[str, Sequence[str]],
    ) -> "Comparison":
        """Compare the models. For each, `owners` names the input behind each of its columns."""
        found = {name: scheme.validation(outcome.folds) for name, outcome in outcomes.items()}
        chances = holm([validation.p_value for validation in found.values()])
        entries = {
            name: ComparedModel(
                found[name], p, _inputs(outcomes[name], owners[name]), len({*owners[name]})
            )
            for name, p in zip(found, chances, strict=True)
        }
        names = list(itertools.combinations(sorted(found, key=lambda n: -found[n].auc), 2))
        tests = [scheme.difference(outcomes[a].folds, outcomes[b].folds) for a, b in names]
        adjusted = holm([test.p_value for test in tests])
        pairs = [Pair(*two, t, p) for two, t, p in zip(names, tests, adjusted, strict=True)]
        return cls(scheme, outcomes, entries, pairs)

    @property
    def leader(self) -> str:
        return self.pairs[0].better


def holm(p_values: Sequence[float]) -> list[float]:
    order, count = np.argsort(p_values), len(p_values)
    stepped: Array = np.maximum.accumulate(np.sort(p_values) * np.arange(count, 0, -1))
    return list(np.minimum(stepped, 1)[np.argsort(order)].tolist())


def _inputs(outcome: TrialResult, owners: Sequence[str]) -> float:
    each = ({owners[c] for c in fold.used or range(len(owners))} for fold in outcome.results)
    return float(np.median(list(map(len, each))))
