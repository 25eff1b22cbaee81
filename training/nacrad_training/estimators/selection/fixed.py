"""This selection is made before any label is seen."""

from collections.abc import Sequence

from nacrad.arrays import Array
from nacrad_training.estimators.base import Selector


class FixedSelector(Selector):
    """Keep the given `columns`, or all columns if that is None."""

    def __init__(self, columns: Sequence[int] | None = None, bypass: int = 0) -> None:
        self.columns = columns
        self.bypass = bypass

    def _choose(self, matrix: Array, labels: Array) -> list[int]:
        return list(range(matrix.shape[1]) if self.columns is None else self.columns)
