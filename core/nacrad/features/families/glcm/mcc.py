"""This module computes the maximal correlation coefficient (MCC) of co-occurrence matrices.

It is the largest singular value of S = (p(i,j) - p(i) p(j)) / sqrt(p(i) p(j)). One value is wanted,
so the Lanczos iteration on S^2 finds it in a fraction of the time of a full decomposition.
"""

import math

import numpy as np

from nacrad.arrays import Array
from nacrad.features.texture.matrices import Entries, level_counts, span
from nacrad.kernels import inlined, kernel, summing_kernel

# pyradiomics adds this to products of probabilities. For rare levels in a large lesion that moves
# Imc1 and MCC in the sixth digit, so both carry the same term.
EPSILON = float(np.finfo(np.float64).eps)


@kernel
def maximal_correlations(pairs: Entries, top: int) -> Array:
    """Return the coefficient of each matrix, as [feature, matrix]."""
    most = 0
    for m in range(len(pairs.starts) - 1):
        most = max(most, min(top, 2 * (pairs.starts[m + 1] - pairs.starts[m])))
    out, counts = np.empty((1, len(pairs.starts) - 1)), np.zeros(top + 1)
    numbers, levels = np.empty(top + 1, np.uint16), np.empty(most + 1, np.uint16)
    # Rows are padded with zeros to whole vectors.
    room, work = np.empty((2, _padded(most) ** 2)), np.empty((5, _padded(most)))
    for i in range(work.shape[1]):
        # Any start will do that has no pattern in common with the matrix.
        work[4, i] = math.sin(12.9898 * (i + 1) ** 2) + 0.1
    for m in range(out.shape[1]):
        size, total = level_counts(pairs, m, counts, levels)
        width, roots, inverses = _padded(size), work[0], work[1]
        for i in range(width):
            roots[i] = 0.0
        for i in range(size):
            roots[i] = math.sqrt(counts[levels[i]] / total)
            numbers[levels[i]], counts[levels[i]], inverses[i] = i, 0.0, 1 / roots[i]
        square = room[0, : width * width].reshape(width, width)
        _fill(square, pairs, m, numbers, roots, inverses, total)
        out[0, m] = _largest_singular_value(square, size, room[1], work) if size else math.nan
    return out


@inlined
def _padded(size: int) -> int:
    return (size + 3) // 4 * 4 if size < 24 else (size + 15) // 16 * 16


@kernel
def _fill(
    square: Array,
    pairs: Entries,
    m: int,
    numbers: Array,
    roots: Array,
    inverses: Array,
    total: float,
) -> None:
    for i in range(len(square)):
        for j in range(len(square)):
            square[i, j] = -roots[i] * roots[j]
    per_pair = 1 / total
    for n in span(pairs, m):
        if pairs.weights[n] > 0:
            a, b = numbers[pairs.rows[n]], numbers[pairs.columns[n]]
            scale = inverses[a] * inverses[b]
            if scale > 1e3:
                scale /= math.sqrt(1 + EPSILON * scale * scale)
            square[a, b] += pairs.weights[n] * per_pair * scale
            square[b, a] += pairs.weights[n] * per_pair * scale


@summing_kernel
def _largest_singular_value(square: Array, used: int, room: Array, work: Array) -> float:
    size = len(square)
    basis = room[: size * size].reshape(size, size)
    half, ahead, diagonal, beside = work[0], work[1], work[2], work[3]
    length = 0.0
    for i in range(size):
        ahead[i] = work[4, i] * (i < used)
        length += ahead[i] ** 2
    largest, gain, length = 0.0, 1.0, math.sqrt(length)
    for step in range(used):
        for i in range(size):
            basis[step, i] = ahead[i] * (1 / length)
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
        # Gains usually shrink, so the last one gives a much closer start than the sure bound.
        guess = min(before + gain, bound)
        largest = _largest_root(diagonal, beside, step + 1, guess)
        if largest == guess:
            largest = _largest_root(diagonal, beside, step + 1, bound)
        gain = largest - before
        length = 0.0
        for i in range(size):
            length += ahead[i] ** 2
        beside[step], length = length, math.sqrt(length)
        if length <= 1e-9 * largest or gain <= 1e-12 * largest:
            break
    return math.sqrt(max(largest, 0.0))


@summing_kernel
def _multiply(square: Array, vector: Array, out: Array) -> None:
    """Multiply the matrix by the vector. Four rows at a time share one read of the vector."""
    for quarter in range(len(square) // 4):
        i = 4 * quarter
        a = b = c = d = 0.0
        for j in range(len(square)):
            a, b = a + square[i, j] * vector[j], b + square[i + 1, j] * vector[j]
            c, d = c + square[i + 2, j] * vector[j], d + square[i + 3, j] * vector[j]
        out[i], out[i + 1], out[i + 2], out[i + 3] = a, b, c, d


@kernel
def _largest_root(diagonal: Array, squares: Array, size: int, bound: float) -> float:
    """Return the largest eigenvalue of a tridiagonal matrix, by Newton's method.

    From a `bound` above the eigenvalue, the method can only descend to it. Any other `bound` is
    returned unchanged.
    """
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
