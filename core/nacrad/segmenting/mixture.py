"""A Gaussian mixture is fitted by expectation maximisation, from a start that needs no seed."""

from dataclasses import dataclass

import numpy as np

from nacrad.arrays import Array

ROUNDS = 30
# This is added to each variance. The points are expected to have a spread of about 1.
RIDGE = 1e-2


@dataclass(frozen=True)
class Mixture:
    weights: Array
    means: Array
    covariances: Array

    @classmethod
    def start(cls, points: Array, components: int) -> "Mixture":
        """Return the mixture that splits the points into equal parts, in order of their sum."""
        ranks = points.sum(axis=1).argsort(kind="stable").argsort()
        return cls._of(points, np.eye(components)[ranks * components // len(points)])

    @classmethod
    def fit(cls, points: Array, components: int) -> "Mixture":
        mixture = cls.start(points, components)
        for _ in range(ROUNDS):
            logs = mixture._by_component(points)
            mixture = cls._of(points, np.exp(logs - np.logaddexp.reduce(logs, axis=0)).T)
        return mixture

    @classmethod
    def _of(cls, points: Array, shares: Array) -> "Mixture":
        sizes = shares.sum(axis=0) + 1e-12
        means = shares.T @ points / sizes[:, None]
        spreads = [
            (share * (points - mean).T) @ (points - mean) / size
            for share, mean, size in zip(shares.T, means, sizes, strict=True)
        ]
        return cls(sizes / sizes.sum(), means, np.array(spreads) + RIDGE * np.eye(points.shape[1]))

    def log_density(self, points: Array) -> Array:
        return np.asarray(np.logaddexp.reduce(self._by_component(points), axis=0))

    def _by_component(self, points: Array) -> Array:
        logs = []
        for weight, mean, spread in zip(self.weights, self.means, self.covariances, strict=True):
            root = np.linalg.cholesky(spread)
            whitened = (points - mean) @ np.linalg.inv(root).T
            scale = np.log(root.diagonal()).sum() + len(mean) * np.log(2 * np.pi) / 2
            logs.append(np.log(weight) - scale - (whitened**2).sum(axis=1) / 2)
        return np.array(logs)
