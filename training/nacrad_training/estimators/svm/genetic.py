"""The second phase of ga-svm runs genetic searches, and takes a vote among their winners."""

import statistics
from collections import Counter

import numpy as np

from nacrad.arrays import Array
from nacrad_training.estimators.svm.evolution import Evolution
from nacrad_training.estimators.svm.fitness import Candidate, SvmFitness
from nacrad_training.estimators.svm.search import SearchedSVC


class GeneticSVC(SearchedSVC):
    """Run an `Evolution` several times, each with its own inner folds.

    `winners_` holds the best candidate of each run. The classifier keeps the columns that won most
    often, as many as the median winner has, with the winners' C and gamma that suit them best.
    """

    def __init__(
        self,
        evolution: Evolution | None = None,
        runs: int = 3,
        folds: int = 5,
        random_state: int = 0,
    ) -> None:
        self.evolution = evolution
        self.runs = runs
        self.folds = folds
        self.random_state = random_state

    def _search(self, matrix: Array, labels: Array) -> Candidate:
        evolution = self.evolution or Evolution()
        seeds = np.random.SeedSequence(self.random_state).generate_state(self.runs).tolist()
        found = []
        for seed in seeds:
            fitness = SvmFitness(matrix, labels, self.folds, seed)
            found.append(evolution.run(fitness, matrix.shape[1], seed))
        # Best first, because a tie in the vote goes to the column that was counted first.
        self.winners_ = [winner for winner, _ in sorted(found, key=lambda pair: pair[1])]
        votes = Counter(column for winner in self.winners_ for column in winner.columns)
        size = statistics.median_low(len(winner.columns) for winner in self.winners_)
        columns = tuple(sorted(column for column, _ in votes.most_common(size)))
        return max((winner._replace(columns=columns) for winner in self.winners_), key=fitness)
