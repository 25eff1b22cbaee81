"""The aggregating selector chooses among other selectors by their F1 in inner folds."""

from collections import Counter
from collections.abc import Sequence

from sklearn.base import clone

from nacrad.arrays import Array
from nacrad_training.estimators.balanced_folds import BalancedFolds
from nacrad_training.estimators.base import (
    Estimator,
    Selector,
    fitted_copy,
    inner_folds,
)


class AggregatingSelector(Selector):
    """Find the ranker and size with which any of `judges` does best, and merge its folds' choices.

    A ranker lists its choice in `order_`; one without a `count` finds its own size. `winner_` holds
    the best ranker and its size. The merged `order_` can be longer than that size.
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
        balanced, candidates = BalancedFolds(matrix, labels, splits, self.random_state), []
        for ranker in self.rankers:
            is_sized = "count" in ranker.get_params()
            widest = clone(ranker).set_params(count=max(self.sizes)) if is_sized else ranker
            orders = [fitted_copy(widest, matrix[rows], labels[rows]).order_ for rows, _ in splits]
            longest = max(map(len, orders))
            for size in sorted({min(s, longest) for s in self.sizes}) if is_sized else [longest]:
                chosen = [order[:size] or [0] for order in orders]
                f1 = max(balanced.f1(judge, chosen) for judge in self.judges)
                candidates.append((f1, -size, ranker, chosen))
        self.f1_, fewest, ranker, chosen = max(candidates, key=lambda candidate: candidate[:2])
        self.winner_, self.order_ = (ranker, -fewest), aggregated(chosen)
        return self.order_


def aggregated(orders: Sequence[Sequence[int]]) -> list[int]:
    """Sort every listed column by the best place that it reached, and then by how often it did."""
    times = Counter(pair for order in orders for pair in enumerate(order))
    ranked = sorted(times, key=lambda pair: (pair[0], -times[pair], pair[1]))
    return list(dict.fromkeys(column for _, column in ranked))
