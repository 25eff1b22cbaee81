"""The co-occurrence features are computed in groups that share their work.

An entry stands for pairs of a higher level i and a lower level j, in both orders. E[.] is the mean
over pairs, mu is E[i + j] / 2, and entropies are in bits. Each kernel returns [feature, matrix].
"""

import math
from collections.abc import Callable, Set

import numpy as np

from nacrad.arrays import Array
from nacrad.features.families.glcm.mcc import EPSILON
from nacrad.features.texture.matrices import Entries, level_counts, log2, span, spread
from nacrad.kernels import kernel, summing_kernel, unsigned

# Mutual information below this is the rounding error of the entropies that it comes from.
_ROUNDING = 1e-13


@summing_kernel
def _moments(pairs: Entries, top: int) -> Array:
    """Return the features that are moments of the levels.

    They are mu, 2 mu, E[(i - mu)^2], E[i j], the correlation, and E[(i + j - 2 mu)^n] for n = 2, 3
    and 4.
    """
    out = np.empty((8, len(pairs.starts) - 1))
    for m in range(out.shape[1]):
        total = level_sum = gaps = second = third = fourth = 0.0
        # Sums start from a level that occurs, so that a flat matrix has a variance of exactly 0.
        origin = 2.0 * pairs.rows[min(pairs.starts[m], len(pairs.rows) - 1)]
        for n in span(pairs, m):
            total += pairs.weights[n]
            level_sum += pairs.weights[n] * (float(pairs.rows[n]) + pairs.columns[n] - origin)
        sum_mean = origin + level_sum / total
        for n in span(pairs, m):
            weight, i, j = pairs.weights[n], float(pairs.rows[n]), float(pairs.columns[n])
            distance = i + j - sum_mean
            gaps += weight * (i - j) ** 2
            second += weight * distance**2
            third += weight * distance**3
            fourth += weight * distance**4
        variance, covariance = (second + gaps) / (4 * total), (second - gaps) / (4 * total)
        out[0, m], out[1, m], out[2, m] = sum_mean / 2, sum_mean, variance
        out[3, m] = covariance + sum_mean**2 / 4
        out[4, m] = 1.0 if variance == 0 else covariance / variance
        out[5, m], out[6, m], out[7, m] = second / total, third / total, fourth / total
    return out


@kernel
def _differences(pairs: Entries, top: int) -> Array:
    """Return E[k^2], E[k] and the variance of k, where k = i - j."""
    out = np.empty((3, len(pairs.starts) - 1))
    for m in range(out.shape[1]):
        total = first = second = 0.0
        for n in span(pairs, m):
            k = float(pairs.rows[n]) - float(pairs.columns[n])
            total += pairs.weights[n]
            first += pairs.weights[n] * k
            second += pairs.weights[n] * k * k
        out[0, m], out[1, m] = second / total, first / total
        out[2, m] = abs(second - first * first / total) / total
    return out


@kernel
def _inverses(pairs: Entries, top: int) -> Array:
    """Return the features that fall with k = i - j.

    They are E[1 / (1 + k)] and E[1 / (1 + k^2)], the same two with k / top in place of k, and E[1 /
    k^2], to which k = 0 adds nothing.
    """
    terms = np.empty((top, 5))
    for k in range(top):
        terms[k, 0], terms[k, 1] = 1 / (1 + k), 1 / (1 + k * k)
        terms[k, 2], terms[k, 3] = 1 / (1 + k / top), 1 / (1 + (k / top) ** 2)
        terms[k, 4] = 1 / (k * k) if k else 0.0
    out = np.empty((5, len(pairs.starts) - 1))
    for m in range(out.shape[1]):
        total = a = b = c = d = e = 0.0
        for n in span(pairs, m):
            weight, k = pairs.weights[n], unsigned(pairs.rows[n] - pairs.columns[n])
            total += weight
            a, b, c = a + weight * terms[k, 0], b + weight * terms[k, 1], c + weight * terms[k, 2]
            d, e = d + weight * terms[k, 3], e + weight * terms[k, 4]
        out[0, m], out[1, m], out[2, m] = a / total, b / total, c / total
        out[3, m], out[4, m] = d / total, e / total
    return out


@kernel
def _marginal_entropies(pairs: Entries, top: int) -> Array:
    """Return the entropies of i + j and of i - j."""
    out, zeros = np.empty((2, len(pairs.starts) - 1)), np.zeros(2 * top + 1)
    for m in range(out.shape[1]):
        out[0, m] = spread(pairs, m, 1, 1, zeros)[0]
        out[1, m] = spread(pairs, m, 1, -1, zeros)[0]
    return out


@kernel
def _joint(pairs: Entries, top: int) -> Array:
    """Return the entropy, the sum of squares and the maximum of the symmetric matrix p(i,j)."""
    out, cells = np.empty((3, len(pairs.starts) - 1)), np.zeros((top + 1, top + 1))
    for m in range(out.shape[1]):
        total = logs = squares = largest = 0.0
        for n in span(pairs, m):
            cells[pairs.rows[n], pairs.columns[n]] += pairs.weights[n]
        for n in span(pairs, m):
            i, j = pairs.rows[n], pairs.columns[n]
            both, cells[i, j] = 2 * cells[i, j], 0.0
            each = both * (0.5 + 0.5 * (i == j))
            total += both
            logs += both * log2(each)
            squares += both * each
            largest = max(largest, each)
        out[0, m] = log2(total) - logs / total
        out[1, m], out[2, m] = squares / total**2, largest / total
    return out


def _information(pairs: Entries, top: int) -> Array:
    joint = _joint(pairs, top)
    return np.concatenate([joint, _correlations(pairs, top, joint[0])])


@kernel
def _correlations(pairs: Entries, top: int, joint_entropies: Array) -> Array:
    """Return -I / H and sqrt(1 - e^(-2 I)).

    H is the entropy of a level, and I is the mutual information.
    """
    out = np.empty((2, len(pairs.starts) - 1))
    marginal, inverse = np.zeros(top + 1), np.empty(top + 1)
    occurring = np.empty(top + 2, np.uint16)
    for m in range(out.shape[1]):
        levels, total = level_counts(pairs, m, marginal, occurring)
        logs = rarity = 0.0
        for level in occurring[:levels]:
            count, marginal[level] = marginal[level], 0.0
            logs, inverse[level] = logs + count * log2(count), 1 / count
        for n in span(pairs, m):
            if pairs.weights[n] > 0:
                rarity += 2 * pairs.weights[n] * inverse[pairs.rows[n]] * inverse[pairs.columns[n]]
        entropy = log2(total) - logs / total
        information = 2 * entropy - joint_entropies[m]
        information = 0.0 if information < _ROUNDING else information
        # pyradiomics adds an epsilon inside its logarithms. This is its effect, to first order.
        slack = min(EPSILON * rarity * total / math.log(2), information)
        out[0, m] = 0.0 if levels == 1 else (slack - information) / entropy
        out[1, m] = math.sqrt(-math.expm1(-2 * information))
    return out


_JOINT = ("JointEntropy", "JointEnergy", "MaximumProbability")
_GROUPS: dict[tuple[str, ...], Callable[[Entries, int], Array]] = {
    (
        *("JointAverage", "SumAverage", "SumSquares", "Autocorrelation", "Correlation"),
        *("ClusterTendency", "ClusterShade", "ClusterProminence"),
    ): _moments,
    ("Contrast", "DifferenceAverage", "DifferenceVariance"): _differences,
    ("Id", "Idm", "Idn", "Idmn", "InverseVariance"): _inverses,
    ("SumEntropy", "DifferenceEntropy"): _marginal_entropies,
    _JOINT: _joint,
    (*_JOINT, "Imc1", "Imc2"): _information,
}


def groups(wanted: Set[str]) -> dict[tuple[str, ...], Callable[[Entries, int], Array]]:
    """Return the formulas that give the wanted features, by the names of what each gives."""
    spare = _joint if wanted & {"Imc1", "Imc2"} else _information
    return {
        names: formulas
        for names, formulas in _GROUPS.items()
        if formulas is not spare and not wanted.isdisjoint(names)
    }
