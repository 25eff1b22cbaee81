"""The family `cluster` describes how a lesion divides into sub-regions of like texture.

Voxels are grouped by self-tuning spectral clustering (Zelnik-Manor and Perona, 2004). The
eigenvectors are turned by column-pivoted QR (Damle, Minden and Ying, 2019), which unlike a
gradient descent or k-means needs no starting point.
"""

from collections.abc import Set

import numpy as np

from nacrad.arrays import Array
from nacrad.features.families.glcm.window_means import sliding
from nacrad.features.texture.windows import Scope, whole_of

TEXTURES = ["JointEnergy", "JointEntropy", "Correlation", "Contrast", "Id"]
MAX_POINTS, MAX_CLUSTERS = 1000, 8
_NEIGHBOUR = 7
# This is in standard deviations. Identical windows would otherwise have no scale.
_LEAST_SCALE = 0.1
# This keeps the graph connected, so that rounding does not choose among equal eigenvalues.
_LEAST_AFFINITY = 1e-6
# A division's weight falls by a factor of e when its cost rises by this. Taking the best alone
# would make the feature jump between two divisions that are nearly as good.
_COST_SCALE = 0.1


def features(scope: Scope, wanted: Set[str]) -> dict[str, Array]:
    levels = whole_of(scope)
    textures = sliding(levels, _sample(levels.lattice.voxels), TEXTURES).T
    spread = textures.std(axis=0)
    varying = spread > 1e-9 * np.abs(textures).max(axis=0)
    costs, labels = zip(*divisions(textures[:, varying] / spread[varying]), strict=True)
    weights = np.exp((min(costs) - np.array(costs)) / _COST_SCALE)
    found = [entropy(textures, each) for each in labels]
    return {"Entropy": np.average(found, weights=weights, keepdims=True)}


def _sample(voxels: Array) -> Array:
    """Sample voxels in steps of the golden ratio, because even steps could follow the rows."""
    if len(voxels) <= MAX_POINTS:
        return voxels
    fractions = np.arange(MAX_POINTS, dtype=np.int64) * 2_654_435_769 % (1 << 32)
    return np.asarray(voxels[np.unique(fractions * len(voxels) >> 32)])


def entropy(textures: Array, labels: Array) -> float:
    """Return -sum_i p_i log2(sum_j z_ij p_j) of the shares p (Leinster and Cobbold, 2012).

    z_ij is how alike two are: over the textures, the product of the lower mean over the higher.
    Clustering splits even a uniform lesion in two, which the plain entropy would count as a bit.
    """
    found, sizes = np.unique(labels, return_counts=True)
    means = np.array([textures[labels == label].mean(axis=0) for label in found])
    means[:, TEXTURES.index("Correlation")] += 1
    low, high = np.minimum(means[:, None], means), np.maximum(means[:, None], means)
    alike = np.divide(low, high, out=np.ones_like(low), where=high > 0).prod(axis=2)
    shares = sizes / sizes.sum()
    return max(float(shares @ np.log2(1 / (alike @ shares))), 0.0)


def affinities(points: Array) -> Array:
    """Return exp(-d^2 / (s_i s_j)), where s is a point's distance to its seventh neighbour."""
    squares = sum((axis[:, None] - axis) ** 2 for axis in points.T)
    scales = np.sqrt(np.partition(squares, _NEIGHBOUR)[:, _NEIGHBOUR]).clip(min=_LEAST_SCALE)
    found = np.exp(-squares / np.outer(scales, scales)) + _LEAST_AFFINITY
    np.fill_diagonal(found, 0)
    return np.asarray(found)


def divisions(points: Array) -> list[tuple[float, Array]]:
    """Return the cost and each point's label for the divisions into 2, 3 and more clusters.

    The cost is 1 where each point lies on an axis, and so belongs to one cluster alone. Too few
    points, or equal ones, are one cluster.
    """
    most = min(len(points) // (_NEIGHBOUR + 1), MAX_CLUSTERS)
    if most < 2 or not points.shape[1]:
        return [(1.0, np.zeros(len(points), int))]
    graph = affinities(points)
    weights = 1 / np.sqrt(graph.sum(axis=1))
    vectors = np.linalg.eigh(graph * np.outer(weights, weights))[1][:, : -most - 1 : -1]
    vectors = vectors * weights[:, None]
    turned = [_aligned(vectors[:, :count]) ** 2 for count in range(2, most + 1)]
    return [((z.sum(axis=1) / z.max(axis=1)).mean(), z.argmax(axis=1)) for z in turned]


def _aligned(vectors: Array) -> Array:
    """Rotate the vectors so that the most independent rows lie as near the axes as they can."""
    rest, pivots = vectors, []
    for _ in range(vectors.shape[1]):
        pivots.append(int((rest**2).sum(axis=1).argmax()))
        pivot = rest[pivots[-1]]
        rest = rest - np.outer(rest @ pivot, pivot) / (pivot @ pivot)
    left, _, right = np.linalg.svd(vectors[pivots].T)
    return np.asarray(vectors @ left @ right)
