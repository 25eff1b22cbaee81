"""These functions measure mutual information between columns that are cut at their quantiles."""

import numpy as np
from scipy.special import entr

from nacrad.arrays import Array


def quantile_levels(matrix: Array, bins: int) -> Array:
    """Cut each column into levels from 0 to `bins` - 1, of about equal size.

    Equal values share a level.
    """
    cuts = np.quantile(matrix, np.arange(1, bins) / bins, axis=0)
    # A cut at the maximum would separate nothing, as in a column of mostly ones.
    above = [np.where(cut < matrix.max(axis=0), matrix > cut, matrix >= cut) for cut in cuts]
    return np.asarray(np.sum(above, axis=0))


def mutual_information(levels: Array, other: Array) -> Array:
    """Return the mutual information, in bits, between each column of `levels` and `other`."""
    apart, together = _entropies(levels, other)
    # Rounded, so that a tie stays one on every processor.
    return np.asarray(np.round((apart - together) / np.log(2), 12))


def symmetrical_uncertainty(levels: Array, other: Array) -> Array:
    """Return the mutual information as a share of the two sides' mean entropy."""
    apart, together = _entropies(levels, other)
    return np.asarray(np.round(2 * (apart - together) / np.maximum(apart, 1e-12), 12))


def _entropies(levels: Array, other: Array) -> tuple[Array, Array]:
    """Return the sum of the two sides' own entropies, and their joint entropy."""
    columns, shape = levels.shape[1], (int(other.max()) + 1, int(levels.max()) + 1)
    cells = levels * columns
    cells += np.arange(columns)
    cells += other[:, None] * (shape[1] * columns)
    counts = np.bincount(cells.ravel("K"), minlength=columns * shape[0] * shape[1])
    counts, terms = counts.reshape(*shape, columns), entr(np.arange(len(other) + 1) / len(other))
    apart = terms[counts.sum(axis=0)].sum(axis=0) + terms[np.bincount(other)].sum()
    return apart, terms[counts].sum(axis=(0, 1))
