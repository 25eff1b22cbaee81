"""Each patient's outcome comes from a column, or from the lead paper's response grades."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nacrad import Refusal, clinical
from nacrad.arrays import Array
from nacrad.clinical import canonical_class
from nacrad_training.cohort.cut_offs import CutOff
from nacrad_training.cohort.notes import few
from nacrad_training.cohort.patients import Patients
from nacrad_training.cohort.values import numbers

Classes = tuple[str, str]  # negative, positive

# In percent. A responder's tumour shrinks by more, or keeps at most this cellularity.
_REDUCTION, _CELLULARITY = 30, 5


@dataclass(frozen=True)
class LabelColumn:
    name: str
    positive: Sequence[str] = ()
    negative: Sequence[str] = ()  # with these, any other value is no label
    trained: Classes | None = None  # a model's, which say what is positive if the table has them

    @property
    def columns(self) -> dict[str, str]:
        """These are the columns that are read, each with the option that names it."""
        return {self.name: "--label"}

    @property
    def barred(self) -> Sequence[str]:
        """These columns must not be inputs."""
        return [self.name]

    def read(self, patients: Patients) -> tuple[Array, Classes]:
        """Return 1, 0 or NaN for each patient, and the names of the two classes."""
        cells = patients.column(self.name, "--label")
        stated = set(map(canonical_class, (*self.positive, *self.negative)))
        spelt = dict(sorted((canonical_class(cell), cell.removesuffix(".0")) for cell in cells))
        spelt = {key: cell for key, cell in spelt.items() if key not in clinical.MISSING - stated}
        positive, negative = self._sides(spelt)
        value = dict.fromkeys(negative, 0.0) | dict.fromkeys(positive, 1.0)
        labels = np.array([value.get(canonical_class(cell), math.nan) for cell in cells])
        no, yes = (" or ".join(spelt[key] for key in sorted(s)) for s in (negative, positive))
        return labels, (no, yes)

    def _sides(self, spelt: dict[str, str]) -> tuple[set[str], set[str]]:
        def refusal(remedy: str) -> Refusal:
            found = few(list(spelt.values())) or "none"
            return Refusal("bad-label", f"The label {self.name} has the values: {found}.", remedy)

        if len(spelt) < 2:
            raise refusal("That is one class only, and it must have exactly two.")
        if len(spelt) > 2 and not self.negative:
            raise refusal(
                "It must have exactly two, or --positive and --negative must list them, "
                "or --cut-off must divide them."
            )
        positive, negative = (_listed(given, spelt) for given in (self.positive, self.negative))
        if unknown := (positive | negative) - spelt.keys():
            raise refusal(f"None is {min(unknown)}: correct --positive or --negative.")
        if positive & negative:
            raise refusal("No value can be both --positive and --negative.")
        if not positive and len(spelt) == 2:
            positive = spelt.keys() - negative if negative else self._implied(spelt)
        negative = negative or spelt.keys() - positive
        if not positive or not negative:
            raise refusal("Say which is the positive class with --positive.")
        return positive, negative

    def _implied(self, spelt: dict[str, str]) -> set[str]:
        if self.trained:
            no, yes = map(canonical_class, self.trained)
            if spelt.keys() == {no, yes}:
                return {yes}
            if no == "1":
                return set()
        return {"1"} if set(spelt.values()) == {"0", "1"} else set()


def _listed(given: Sequence[str], spelt: dict[str, str]) -> set[str]:
    """Commas separate values, unless a value has one itself."""
    parts = ([text] if canonical_class(text) in spelt else text.split(",") for text in given)
    return {canonical_class(item) for items in parts for item in items if item.strip()}


@dataclass(frozen=True)
class ResponseGrades:
    """Grades 3 to 5 are responders. Either criterion suffices; a non-responder fails all given."""

    size: Sequence[str] = ()  # the reduction in percent, or the sizes before and after
    cellularity: str | None = None

    def __post_init__(self) -> None:
        if len(self.size) > 2:
            remedy = "Give one of percentages, or the sizes before and after."
            raise Refusal("bad-option", "--size-reduction names more than two columns.", remedy)

    @property
    def name(self) -> str:
        return f"response grade from {' and '.join(self.columns)}"

    @property
    def columns(self) -> dict[str, str]:
        found = dict.fromkeys(self.size, "--size-reduction")
        return found | ({self.cellularity: "--cellularity"} if self.cellularity else {})

    @property
    def barred(self) -> Sequence[str]:
        # The size before treatment is a fair input.
        return list(self.columns)[len(self.size) == 2 :]

    def read(self, patients: Patients) -> tuple[Array, Classes]:
        criteria = []
        if self.size:
            reduction = self._reduction(patients)
            criteria.append(np.where(np.isnan(reduction), math.nan, reduction > _REDUCTION))
        if self.cellularity:
            left = _percentages(patients, self.cellularity, "--cellularity")
            _require(~(left < 0), self.cellularity, patients, "a share from 0 to 100")
            criteria.append(np.where(np.isnan(left), math.nan, left <= _CELLULARITY))
        met = np.array(criteria)
        labels = np.where((met == 1).any(axis=0), 1, met.max(axis=0))
        return labels, ("non-responder", "responder")

    def _reduction(self, patients: Patients) -> Array:
        if len(self.size) == 1:
            reduction = _percentages(patients, self.size[0], "--size-reduction")
            if (reduction < 0).sum() > (reduction > 0).sum():
                cause = f"Most values of {self.size[0]} are negative, as a change in size would be."
                raise Refusal("bad-label", cause, "Give a shrinkage as a positive percentage.")
            return reduction
        before, after = (
            numbers(name, patients.column(name, "--size-reduction"), patients.ids)
            for name in self.size
        )
        _require(~(before <= 0), self.size[0], patients, "a size above 0")
        _require(~(after < 0), self.size[1], patients, "a size of 0 or more")
        # Rounded, so that 1.0 to 0.7 is 30% and no more.
        return np.asarray(np.round(100 * (before - after) / before, 9))


def _percentages(patients: Patients, name: str, option: str) -> Array:
    cells = patients.column(name, option)
    values = numbers(name, [cell.removesuffix("%").strip() for cell in cells], patients.ids)
    _require(~(values > 100), name, patients, "a percentage of at most 100")
    # A spreadsheet that shows 35% holds 0.35.
    if not (values > 1).any() and (values > 0).any() and not any("%" in cell for cell in cells):
        cause = f"No value of {name} is above 1, so they look like fractions."
        raise Refusal("bad-label", cause, "Give percentages, such as 35.")
    return values


def _require(good: Array, name: str, patients: Patients, what: str) -> None:
    if not good.all():
        cause = f"Column {name} has an impossible value for patient {patients.ids[good.argmin()]}."
        raise Refusal("bad-label", cause, f"Give {what}.")


LabelRule = LabelColumn | CutOff | ResponseGrades
