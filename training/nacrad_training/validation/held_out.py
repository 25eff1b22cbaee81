"""`HeldOut` holds a model's predictions for patients whom it had not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from nacrad.arrays import Array


@dataclass(frozen=True)
class HeldOut:
    """Each array has an element for each patient."""

    rows: Array  # the patients' rows in the cohort
    truth: Array
    probabilities: Array
    calls: Array  # whether the probability reached the model's threshold
    scores: Array  # for ranking: in the order of the probabilities, but comparable between folds

    @classmethod
    def pooled(cls, samples: Sequence["HeldOut"]) -> "HeldOut":
        return cls(*(np.concatenate([getattr(s, f.name) for s in samples]) for f in fields(cls)))

    def __getitem__(self, chosen: Array) -> "HeldOut":
        return HeldOut(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @property
    def classes(self) -> tuple[int, int]:
        """Return the numbers of negative and of positive patients."""
        return int((~self.truth).sum()), int(self.truth.sum())

    @property
    def confusion(self) -> Array:
        """Return the counts by truth (rows) and by call (columns), with the negative first."""
        return np.bincount(2 * self.truth + self.calls, minlength=4).reshape(2, 2)
