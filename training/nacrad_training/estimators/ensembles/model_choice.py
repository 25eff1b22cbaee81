"""Choosing among selectors, and among classifiers, by their F1 in inner folds."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import LeaveOneOut

from nacrad.arrays import Array
from nacrad_training.estimators.base import (
    Classifier,
    Estimator,
    Selector,
    Split,
    fitted_copy,
    inner_folds,
    score_of,
)
from nacrad_training.estimators.preprocessing.oversampling import oversampled
from nacrad_training.estimators.scores import macro_f1


class AggregatingSelector(Selector):
    """Finds the ranker and size that serve any of `judges` best, and merges its folds' choices.

    A ranker lists its choice in `order_`; one without a `count` finds its own size. `winner_` is
    the best ranker, with its size. The merged `order_` can be longer than that.
    """

    def __init__(
        self,
        rankers: Sequence[Estimator],
        judges: Sequence[Estimator],
        sizes: Sequence[int] = (5, 10),
        folds: int = 5,
        bypass: int = 0,
        random_state: int = 0,
    ) -> None:
        self.rankers = rankers
        self.judges = judges
        self.sizes = sizes
        self.folds = folds
        self.bypass = bypass
        self.random_state = random_state

    def _choose(self, matrix: Array, labels: Array) -> list[int]:
        splits = inner_folds(labels, self.folds, self.random_state)
        trial, entries = _Trial(matrix, labels, splits, self.random_state), []
        for ranker in self.rankers:
            is_sized = "count" in ranker.get_params()
            widest = clone(ranker).set_params(count=max(self.sizes)) if is_sized else ranker
            orders = [fitted_copy(widest, matrix[rows], labels[rows]).order_ for rows, _ in splits]
            longest = max(map(len, orders))
            for size in sorted({min(s, longest) for s in self.sizes}) if is_sized else [longest]:
                chosen = [order[:size] or [0] for order in orders]
                f1 = max(trial.f1(judge, chosen) for judge in self.judges)
                entries.append((f1, -size, ranker, chosen))
        self.f1_, fewest, ranker, chosen = max(entries, key=lambda entry: entry[:2])
        self.winner_, self.order_ = (ranker, -fewest), aggregated(chosen)
        return self.order_


def aggregated(orders: Sequence[Sequence[int]]) -> list[int]:
    """Every column listed, by the best place that it reached, and then by how often it did."""
    times = Counter(pair for order in orders for pair in enumerate(order))
    ranked = sorted(times, key=lambda pair: (pair[0], -times[pair], pair[1]))
    return list(dict.fromkeys(column for _, column in ranked))


class BestClassifier(Classifier):
    """The one of `members` with the best of `f1s_`, on classes balanced by SMOTE.

    Without `folds`, it leaves one row out at a time.
    """

    def __init__(
        self, members: Sequence[Estimator], folds: int | None = 5, random_state: int = 0
    ) -> None:
        self.members = members
        self.folds = folds
        self.random_state = random_state

    def _learn(self, matrix: Array, labels: Array) -> None:
        splits = inner_folds(labels, self.folds or 2, self.random_state)
        splits = splits if self.folds else list(LeaveOneOut().split(labels))
        trial = _Trial(matrix, labels, splits, self.random_state)
        self.f1s_ = [trial.f1(member, [slice(None)] * len(splits)) for member in self.members]
        best = self.members[int(np.argmax(self.f1s_))]
        self.fitted_ = clone(best).fit(*oversampled(matrix, labels, self.random_state))

    def _score(self, matrix: Array) -> Array:
        return score_of(self.fitted_, matrix)


class _Trial:
    """Inner folds, whose training rows are balanced once for all candidates."""

    def __init__(self, matrix: Array, labels: Array, splits: list[Split], seed: int) -> None:
        self._folds = [(*oversampled(matrix[a], labels[a], seed), matrix[b]) for a, b in splits]
        self._truth = np.concatenate([labels[test] for _, test in splits])

    def f1(self, classifier: Estimator, chosen: Sequence[list[int] | slice]) -> float:
        """Of the pooled calls, with each fold's own columns."""
        calls = [
            score_of(fitted_copy(classifier, train[:, columns], labels), test[:, columns]) > 0
            for (train, labels, test), columns in zip(self._folds, chosen, strict=True)
        ]
        return round(macro_f1(self._truth, np.concatenate(calls)), 12)
