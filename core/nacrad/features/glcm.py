"""Grey level co-occurrence: a symmetric matrix for each direction, with features averaged."""

import math

import numpy as np

from nacrad.features.compiling import kernel, unsigned
from nacrad.features.levels import Levels
from nacrad.features.names import FAMILIES
from nacrad.imaging.volume import Array

# pyradiomics adds this to products of probabilities. For rare levels in a large lesion that moves
# Imc1 and MCC in the sixth digit, so both carry the same term.
_EPSILON = float(np.finfo(np.float64).eps)
_COLUMNS = (*(name for name in FAMILIES["glcm"] if name != "MCC"), "MCC")
_IMC2 = _COLUMNS.index("Imc2")


def features(levels: Levels, with_mcc: bool) -> dict[str, float]:
    lattice, grey = levels.lattice, np.flatnonzero(levels.histogram)
    offsets = lattice.offsets[lattice.paired].tolist()
    table = np.full((max(len(offsets), 1), len(_COLUMNS)), math.nan)
    for row, offset in zip(table, offsets, strict=False):
        matrix = _cooccurrences(levels.box, lattice.voxels, offset, grey)
        row[:-1] = _statistics(matrix, grey)
        if len(grey) > 1 and row[_IMC2] == 0:
            row[_IMC2], row[-1] = _when_independent(matrix)
        elif len(grey) > 1 and with_mcc:
            row[-1] = _maximal_correlation(matrix)
    if len(grey) == 1:
        table[:, -1] = 1
    known = ~np.isnan(table)
    with np.errstate(invalid="ignore"):
        means = table.sum(axis=0, where=known) / known.sum(axis=0)
    return dict(zip(_COLUMNS, means.tolist(), strict=True))


def _maximal_correlation(matrix: Array) -> float:
    """The second largest singular value of p(i,j) / sqrt(p(i) p(j))."""
    magnitudes = np.abs(np.linalg.eigvalsh(_normalised(matrix)))
    magnitudes.sort()
    return float(magnitudes[-2])


def _when_independent(matrix: Array) -> tuple[float, float]:
    """Imc2 and MCC of a direction with exactly independent levels, as tiny lesions can have.

    Both are then the root of a rounding error. pyradiomics leaves the direction out of its mean
    where that error is negative, so the published formulas are followed step by step here.
    """
    p = matrix / matrix.sum()
    product = np.outer(p.sum(axis=1), p.sum(axis=0))
    joint, apart = (-(q * np.log2(q + _EPSILON)).cumsum()[-1] for q in (p, product))
    chain = sum(np.outer(p[:, k], p[:, k]) / (product[:, [k]] + _EPSILON) for k in range(len(p)))
    squares = 1 - math.e ** (-2 * (apart - joint)), np.sort(np.linalg.eigvals(chain))[-2].real
    imc2, mcc = (math.sqrt(square) if square >= 0 else math.nan for square in squares)
    return imc2, mcc


@kernel
def _normalised(matrix: Array) -> Array:
    size = len(matrix)
    marginal = np.zeros(size)
    total = 0.0
    for i in range(size):
        for j in range(size):
            marginal[j] += matrix[i, j]
    for i in range(size):
        total += marginal[i]
    out = np.empty((size, size))
    for i in range(size):
        for j in range(size):
            out[i, j] = matrix[i, j] / math.sqrt(marginal[i] * marginal[j] + _EPSILON * total**2)
    return out


@kernel
def _cooccurrences(box: Array, voxels: Array, offset: int, grey: Array) -> Array:
    """Counts of neighbours both ways, over the occupied levels `grey`."""
    width = grey[-1] + 1
    counts = np.zeros(width * width, np.uint32)
    ahead = box[offset:]
    for n in range(len(voxels)):
        at = voxels[n]
        counts[unsigned(box[at] * width + ahead[at])] += 1
    matrix = np.empty((len(grey), len(grey)))
    for i in range(len(grey)):
        for j in range(len(grey)):
            matrix[i, j] = (
                counts[unsigned(grey[i] * width + grey[j])]
                + counts[unsigned(grey[j] * width + grey[i])]
            )
    return matrix


@kernel
def _statistics(matrix: Array, grey: Array) -> tuple[float, ...]:
    """All features but MCC, in the catalogue's order. Entropies are in bits."""
    size, top = len(grey), grey[-1]
    marginal = np.zeros(size)
    for i in range(size):
        for j in range(size):
            marginal[j] += matrix[i, j]
    total = level_sum = 0.0
    for i in range(size):
        total += marginal[i]
        level_sum += marginal[i] * grey[i]
    mean = level_sum / total

    variance = entropy = 0.0
    for i in range(size):
        if marginal[i] > 0:
            p = marginal[i] / total
            variance += p * (grey[i] - mean) ** 2
            entropy -= p * math.log2(p)

    by_sum, by_difference = np.zeros(2 * top + 1), np.zeros(top)
    covariance = energy = largest = information = rarity = 0.0
    for i in range(size):
        for j in range(i + 1):
            count = matrix[i, j]
            if count > 0:
                p = count / total
                both = p if i == j else 2 * p
                by_sum[grey[i] + grey[j]] += both
                by_difference[grey[i] - grey[j]] += both
                covariance += both * (grey[i] - mean) * (grey[j] - mean)
                energy += both * p
                largest = max(largest, p)
                # From whole counts, so that independent levels give exactly zero.
                ratio = count * total / (marginal[i] * marginal[j])
                information += both * math.log2(ratio)
                rarity += ratio * both / p

    tendency = shade = prominence = sum_entropy = 0.0
    for k in range(len(by_sum)):
        p = by_sum[k]
        if p > 0:
            distance = k - 2 * mean
            tendency += p * distance**2
            shade += p * distance**3
            prominence += p * distance**4
            sum_entropy -= p * math.log2(p)

    difference_mean = 0.0
    for k in range(top):
        difference_mean += k * by_difference[k]
    contrast = difference_entropy = difference_variance = inverse_variance = 0.0
    inverse = inverse_moment = inverse_normalised = inverse_moment_normalised = 0.0
    for k in range(top):
        p = by_difference[k]
        if p > 0:
            contrast += p * k * k
            difference_entropy -= p * math.log2(p)
            difference_variance += p * (k - difference_mean) ** 2
            inverse += p / (1 + k)
            inverse_moment += p / (1 + k * k)
            inverse_normalised += p / (1 + k / top)
            inverse_moment_normalised += p / (1 + (k / top) ** 2)
            if k > 0:
                inverse_variance += p / (k * k)

    return (
        covariance + mean * mean,
        prominence,
        shade,
        tendency,
        contrast,
        covariance / variance if variance > 0 else 1.0,
        difference_mean,
        difference_entropy,
        difference_variance,
        inverse,
        inverse_moment,
        inverse_moment_normalised,
        inverse_normalised,
        (_EPSILON * rarity / math.log(2) - information) / entropy if entropy > 0 else 0.0,
        math.sqrt(-math.expm1(-2 * max(information, 0.0))),
        inverse_variance,
        mean,
        energy,
        2 * entropy - information,
        largest,
        2 * mean,
        sum_entropy,
        variance,
    )
