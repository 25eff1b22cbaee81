"""A genetic algorithm searches for a set of columns, C and gamma."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nacrad.arrays import Array
from nacrad_training.estimators.svm.fitness import Candidate

# A chromosome is 8 bits for C, 8 for gamma, and one for each column.
_BITS = 8
_PARAMETER_BITS = 2 * _BITS
_PLACE_VALUES = (1 << np.arange(_BITS)) / ((1 << _BITS) - 1)
_LOG2_C, _LOG2_GAMMA = (-3, 7), (-8, 1)
_COLUMNS_AT_START = 4
_CANDIDATES_PER_PARENT = 3
_ELITE = 2


@dataclass(frozen=True)
class Evolution:
    """Minimise mu x (1 - fitness) + (1 - mu) x the share of the columns that is used."""

    population: int = 100
    generations: int = 50
    crossover: float = 0.6
    mutation: float = 0.1  # for each child
    mu: float = 0.9
    max_features: int = 10

    def run(
        self, fitness: Callable[[Candidate], float], columns: int, seed: int
    ) -> tuple[Candidate, float]:
        """Return the best candidate and its cost."""
        random = np.random.default_rng(seed)

        # Most children equal a parent, so most costs are known.
        @functools.cache
        def cost(chromosome: bytes) -> float:
            candidate = _decoded(np.frombuffer(chromosome, bool))
            share = len(candidate.columns) / columns
            return self.mu * (1 - fitness(candidate)) + (1 - self.mu) * share

        density = np.r_[[0.5] * _PARAMETER_BITS, [min(_COLUMNS_AT_START / columns, 0.5)] * columns]
        members = random.random((self.population, len(density))) < density
        for generation in range(self.generations + 1):
            self._repair(members[:, _PARAMETER_BITS:], random)
            costs = np.array([cost(member.tobytes()) for member in members])
            order = np.argsort(costs, kind="stable")
            if generation < self.generations:
                children = self._children(members, costs, random)
                members = np.vstack([members[order[:_ELITE]], children[_ELITE:]])
        return _decoded(members[order[0]]), float(costs[order[0]])

    def _children(self, members: Array, costs: Array, random: np.random.Generator) -> Array:
        count = len(members)
        drawn = random.integers(count, size=(2, count, _CANDIDATES_PER_PARENT))
        parents = np.take_along_axis(drawn, costs[drawn].argmin(axis=2)[..., None], axis=2)
        mothers, fathers = members[parents[..., 0]]
        crossed = random.random((count, 1)) < self.crossover
        children = np.where(crossed & (random.random(members.shape) < 0.5), fathers, mothers)
        for child in np.flatnonzero(random.random(count) < self.mutation):
            _mutate(children[child], random)
        return np.asarray(children)

    def _repair(self, genes: Array, random: np.random.Generator) -> None:
        """Add or drop columns until each member has from 1 to `max_features`."""
        sizes = genes.sum(axis=1)
        for member in np.flatnonzero(sizes == 0):
            genes[member, random.integers(genes.shape[1])] = True
        for member in np.flatnonzero(sizes > self.max_features):
            dropped = random.permutation(np.flatnonzero(genes[member]))[self.max_features :]
            genes[member, dropped] = False


def _mutate(child: Array, random: np.random.Generator) -> None:
    """Flip one bit of the child.

    The kind of bit is drawn first. Most columns are off, so a bit that was drawn evenly would
    nearly always add one.
    """
    genes = child[_PARAMETER_BITS:]
    kinds = (
        np.arange(_PARAMETER_BITS),
        _PARAMETER_BITS + np.flatnonzero(genes),
        _PARAMETER_BITS + np.flatnonzero(~genes),
    )
    if len(bits := kinds[random.integers(len(kinds))]):
        child[random.choice(bits)] ^= True


def _decoded(chromosome: Array) -> Candidate:
    shares = (chromosome[:_PARAMETER_BITS].reshape(2, _BITS) @ _PLACE_VALUES).tolist()
    penalty, gamma = (
        2.0 ** (low + (high - low) * share)
        for (low, high), share in zip((_LOG2_C, _LOG2_GAMMA), shares, strict=True)
    )
    return Candidate(tuple(chromosome[_PARAMETER_BITS:].nonzero()[0].tolist()), penalty, gamma)
