"""The maximal correlation coefficient of co-occurrence matrices.

It is the largest singular value of S = (p(i,j) - p(i) p(j)) / sqrt(p(i) p(j)). One value is wanted,
so the Lanczos iteration on S^2 finds it in a fraction of the time of a full decomposition.
"""

import math

import numpy as np

from nacrad.features.compiling import kernel, short, summing_kernel
from nacrad.features.entries import Entries, span
from nacrad.imaging.volume import Array

# pyradiomics adds this to products of probabilities. For rare levels in a large lesion that moves
# Imc1 and MCC in the sixth digit, so both carry the same term.
EPSILON = float(np.finfo(np.float64).eps)


@kernel
def maximal_correlations(pairs: Entries, top: int) -> Array:
    """As [feature, matrix]."""
    most = 0
    for m in range(len(pairs.starts) - 1):
        most = max(most, min(top, 2 * (pairs.starts[m + 1] - pairs.starts[m])))
    out = np.empty((1, len(pairs.starts) - 1))
    number, levels = np.zeros(top + 1, np.uint16), np.empty(most, np.uint16)
    matrix, basis, work = np.empty(most * most), np.empty(most * most), np.empty((4, most))
    for m in range(out.shape[1]):
        size, total = 0, 0.0
        for n in span(pairs, m):
            total += 2 * pairs.weights[n]
            for level in (pairs.rows[n], pairs.columns[n]):
                if not number[level]:
                    levels[size], work[0, size] = level, 0.0
                    size += 1
                    number[level] = size
                work[0, number[level] - 1] += pairs.weights[n]
        square = matrix[: size * size].reshape(size, size)
        _fill(square, pairs, m, number, work[0], work[1], total)
        out[0, m] = _largest_singular_value(square, basis, work) if total > 0 else math.nan
        for k in range(size):
            number[levels[k]] = 0
    return out


@kernel
def _fill(
    square: Array, pairs: Entries, m: int, number: Array, shares: Array, roots: Array, total: float
) -> None:
    for i in range(len(square)):
        shares[i] /= total
        roots[i] = math.sqrt(shares[i])
    for i in range(len(square)):
        for j in range(len(square)):
            square[i, j] = -roots[i] * roots[j]
    for n in span(pairs, m):
        i, j = short(number[pairs.rows[n]] - 1), short(number[pairs.columns[n]] - 1)
        value = pairs.weights[n] / (total * math.sqrt(shares[i] * shares[j] + EPSILON))
        square[i, j] += value
        square[j, i] += value


@summing_kernel
def _largest_singular_value(square: Array, room: Array, work: Array) -> float:
    size = len(square)
    basis = room[: size * size].reshape(size, size)
    half, ahead, diagonal, beside = work[0], work[1], work[2], work[3]
    # Any start will do that has no pattern in common with the matrix.
    length = 0.0
    for i in range(size):
        ahead[i] = math.sin(12.9898 * (i + 1) ** 2) + 0.1
        length += ahead[i] ** 2
    largest, length = 0.0, math.sqrt(length)
    for step in range(size):
        for i in range(size):
            basis[step, i] = ahead[i] / length
        _multiply(square, basis[step], half)
        _multiply(square, half, ahead)
        for earlier in range(step, -1, -1):
            overlap = 0.0
            for i in range(size):
                overlap += basis[earlier, i] * ahead[i]
            for i in range(size):
                ahead[i] -= overlap * basis[earlier, i]
            if earlier == step:
                diagonal[step] = overlap
        before = largest
        bound = max(before, diagonal[step]) + (length if step else 0.0)
        largest = _largest_root(diagonal, beside, step + 1, bound)
        length = 0.0
        for i in range(size):
            length += ahead[i] ** 2
        beside[step], length = length, math.sqrt(length)
        if length <= 1e-9 * largest or largest - before <= 1e-14 * largest:
            break
    return math.sqrt(max(largest, 0.0))


@summing_kernel
def _multiply(square: Array, vector: Array, out: Array) -> None:
    """The matrix is symmetric, so adding up its rows is the product. Four at a time is quicker."""
    size = len(square)
    for j in range(size):
        out[j] = 0.0
    for i in range(0, size - 3, 4):
        a, b, c, d = vector[i], vector[i + 1], vector[i + 2], vector[i + 3]
        for j in range(size):
            out[j] += (
                a * square[i, j]
                + b * square[i + 1, j]
                + c * square[i + 2, j]
                + d * square[i + 3, j]
            )
    for i in range(size - size % 4, size):
        for j in range(size):
            out[j] += vector[i] * square[i, j]


@kernel
def _largest_root(diagonal: Array, squares: Array, size: int, bound: float) -> float:
    """Of a tridiagonal matrix, by Newton's method, which from above can only descend to it."""
    root = bound
    for _ in range(500):
        pivot, slope, change = root - diagonal[0], 1.0, 0.0
        for k in range(size):
            if pivot <= 0:
                return root
            inverse = 1 / pivot
            change += slope * inverse
            if k + 1 < size:
                slope = 1 + squares[k] * slope * inverse * inverse
                pivot = root - diagonal[k + 1] - squares[k] * inverse
        root -= 1 / change
        if change * root > 1e15:
            break
    return root
