"""Mutual information between columns cut at their quantiles."""

import numpy as np
from scipy.special import entr

from nacrad.imaging.volume import Array


def quantile_levels(matrix: Array, bins: int) -> Array:
    """Levels from 0 to `bins` - 1, of about equal size. Equal values share a level."""
    cuts = np.quantile(matrix, np.arange(1, bins) / bins, axis=0)
    # A cut at the maximum would separate nothing, as in a column of mostly ones.
    above = [np.where(cut < matrix.max(axis=0), matrix > cut, matrix >= cut) for cut in cuts]
    return np.asarray(np.sum(above, axis=0))


def mutual_information(levels: Array, other: Array) -> Array:
    """In bits, between each column of `levels` and the levels in `other`."""
    columns, shape = levels.shape[1], (int(levels.max()) + 1, int(other.max()) + 1)
    cells = (np.arange(columns) * shape[0] + levels) * shape[1] + other[:, None]
    counts = np.bincount(cells.ravel(), minlength=columns * shape[0] * shape[1])
    joint = counts.reshape(columns, *shape) / len(other)
    apart = entr(joint.sum(axis=1)).sum(axis=1) + entr(joint.sum(axis=2)).sum(axis=1)
    # Rounded, so that a tie stays one on every processor.
    return np.asarray(np.round((apart - entr(joint).sum(axis=(1, 2))) / np.log(2), 12))
