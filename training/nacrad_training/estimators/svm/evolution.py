"""A genetic algorithm over a set of columns, C and gamma."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nacrad.arrays import Array
from nacrad_training.estimators.svm.fitness import Candidate

# A chromosome is 8 bits for C, 8 for gamma, and one for each column.
_BITS = 8
_HEAD = 2 * _BITS
_PLACES = (1 << np.arange(_BITS)) / ((1 << _BITS) - 1)
_LOG2_C, _LOG2_GAMMA = (-3, 7), (-8, 1)
_COLUMNS_AT_START = 4
_TOURNAMENT = 3
_ELITE = 2


@dataclass(frozen=True)
class Evolution:
    """Minimises mu x (1 - fitness) + (1 - mu) x the share of the columns that is used."""

    population: int = 100
    generations: int = 50
    crossover: float = 0.6
    mutation: float = 0.1  # for each child
    mu: float = 0.9
    max_features: int = 10

    def run(
        self, fitness: Callable[[Candidate], float], columns: int, seed: int
    ) -> tuple[Candidate, float]:
        """The best candidate, and its cost."""
        random = np.random.default_rng(seed)

        # Most children equal a parent, so most costs are known.
        @functools.cache
        def cost(chromosome: bytes) -> float:
            candidate = _decoded(np.frombuffer(chromosome, bool))
            share = len(candidate.columns) / columns
            return self.mu * (1 - fitness(candidate)) + (1 - self.mu) * share

        density = np.r_[[0.5] * _HEAD, [min(_COLUMNS_AT_START / columns, 0.5)] * columns]
        members = random.random((self.population, len(density))) < density
        for generation in range(self.generations + 1):
            self._repair(members[:, _HEAD:], random)
            costs = np.array([cost(member.tobytes()) for member in members])
            order = np.argsort(costs, kind="stable")
            if generation < self.generations:
                children = self._children(members, costs, random)
                members = np.vstack([members[order[:_ELITE]], children[_ELITE:]])
        return _decoded(members[order[0]]), float(costs[order[0]])

    def _children(self, members: Array, costs: Array, random: np.random.Generator) -> Array:
        count = len(members)
        entrants = random.integers(count, size=(2, count, _TOURNAMENT))
        winners = np.take_along_axis(entrants, costs[entrants].argmin(axis=2)[..., None], axis=2)
        mothers, fathers = members[winners[..., 0]]
        crossed = random.random((count, 1)) < self.crossover
        children = np.where(crossed & (random.random(members.shape) < 0.5), fathers, mothers)
        for child in np.flatnonzero(random.random(count) < self.mutation):
            _mutate(children[child], random)
        return np.asarray(children)

    def _repair(self, genes: Array, random: np.random.Generator) -> None:
        """Gives each member from 1 to `max_features` columns."""
        sizes = genes.sum(axis=1)
        for member in np.flatnonzero(sizes == 0):
            genes[member, random.integers(genes.shape[1])] = True
        for member in np.flatnonzero(sizes > self.max_features):
            dropped = random.permutation(np.flatnonzero(genes[member]))[self.max_features :]
            genes[member, dropped] = False


def _mutate(child: Array, random: np.random.Generator) -> None:
    """Flips one bit. Most columns are off, so a bit drawn evenly would nearly always add one."""
    genes = child[_HEAD:]
    kinds = np.arange(_HEAD), _HEAD + np.flatnonzero(genes), _HEAD + np.flatnonzero(~genes)
    if len(bits := kinds[random.integers(len(kinds))]):
        child[random.choice(bits)] ^= True


def _decoded(chromosome: Array) -> Candidate:
    shares = (chromosome[:_HEAD].reshape(2, _BITS) @ _PLACES).tolist()
    penalty, gamma = (
        2.0 ** (low + (high - low) * share)
        for (low, high), share in zip((_LOG2_C, _LOG2_GAMMA), shares, strict=True)
    )
    return Candidate(tuple(chromosome[_HEAD:].nonzero()[0].tolist()), penalty, gamma)
