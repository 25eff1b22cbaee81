"""This module implements the Boruta selector (Kursa and Rudnicki, 2010)."""

import numpy as np
from scipy.special import bdtr

from nacrad.arrays import Array
from nacrad_training.estimators.base import Selector
from nacrad_training.estimators.trees.forest import BaggedForest

_LEAST_SHADOWS = 5


class BorutaSelector(Selector):
    """Keep the columns that are not shown to matter less to a forest than shuffled copies do.

    In each round a column scores a hit if its permutation Z exceeds every copy's. A binomial test
    of its `hits_`, at `alpha` with Bonferroni's correction, puts it in `confirmed_` or `rejected_`.
    If all are rejected, the one with the most hits stays.
    """

    def __init__(
        self,
        trees: int = 100,
        rounds: int = 100,
        alpha: float = 0.01,
        bypass: int = 0,
        random_state: int = 0,
    ) -> None:
        self.trees = trees
        self.rounds = rounds
        self.alpha = alpha
        self.bypass = bypass
        self.random_state = random_state

    def _choose(self, matrix: Array, labels: Array) -> list[int]:
        random, width = np.random.default_rng(self.random_state), matrix.shape[1]
        self.hits_, sums = np.zeros(width, int), np.zeros(width)
        self.confirmed_, self.rejected_ = np.zeros(width, bool), np.ptp(matrix, axis=0) == 0
        for done in range(1, self.rounds + 1):
            if not (undecided := ~self.confirmed_ & ~self.rejected_).any():
                break
            alive = np.flatnonzero(~self.rejected_)
            copied = np.resize(alive, max(len(alive), _LEAST_SHADOWS))
            both = np.hstack([matrix[:, alive], random.permuted(matrix[:, copied], axis=0)])
            scores = BaggedForest.grow(both, labels, self.trees, random).permutation_z(random)
            self.hits_[alive] += scores[: len(alive)] > scores[len(alive) :].max()
            sums[alive] += scores[: len(alive)]
            self.confirmed_ |= undecided & (bdtr(done - self.hits_, done, 0.5) * width < self.alpha)
            self.rejected_ |= undecided & (bdtr(self.hits_, done, 0.5) * width < self.alpha)
        kept: list[int] = np.flatnonzero(~self.rejected_).tolist()
        return kept or [int(np.lexsort((sums, self.hits_))[-1])]
