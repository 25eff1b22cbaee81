"""A training cohort: each patient's label, and the inputs that were asked for as numbers."""

import fnmatch
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nacrad import Refusal, clinical
from nacrad.bundle.graph import design_matrix
from nacrad.clinical import Variable
from nacrad.features import names
from nacrad.imaging.volume import Array
from nacrad.tables import Table
from nacrad_training.patients import Patients, few, no_column

MIN_PER_CLASS = 5
MAX_CATEGORIES = 20


@dataclass(frozen=True)
class Selection:
    """Which columns mean what."""

    label: str
    id: str | None = None
    positive: str | None = None
    clinical: Sequence[str] = ()
    features: Sequence[str] = ()  # globs; without any, the columns named as features
    site: str | None = None


@dataclass(frozen=True)
class Cohort:
    patients: Patients
    labelled: list[int]  # the patients who have a label
    labels: Array
    classes: tuple[str, str]  # negative, positive
    imaging: list[str]
    variables: dict[str, Variable]
    values: dict[str, Array]  # by input name; NaN where missing
    notes: list[str]

    @classmethod
    def assemble(cls, tables: Sequence[Table], selection: Selection) -> "Cohort":
        stated = {t.find(n) or n for t in tables for n in (selection.label, *selection.clinical)}
        available = [name for table in tables for name in table.columns if name not in stated]
        chosen = _imaging_columns(available, selection.features)
        patients = Patients.join(tables, selection.id, stated | set(chosen), selection.site)
        reserved = {table.find(selection.label) for table in tables} | patients.id_columns
        if misused := [
            n for n in selection.clinical if reserved & {t.find(n) for t in tables} - {None}
        ]:
            raise Refusal(
                "bad-option", f"{misused[0]} is the label or the ID.", "Leave it out of --clinical."
            )
        cells = patients.cells(selection.label)
        if cells is None:
            raise no_column(selection.label, "--label")
        labelled = [n for n, cell in enumerate(cells) if cell.casefold() not in clinical.MISSING]
        measured = [name for name in chosen if name not in patients.id_columns]
        if copies := _copies(patients, measured, labelled):
            named = few([patients.ids[n] for n in copies])
            patients.notes.append(f"Left out, as another patient has the same features: {named}.")
        labelled = [n for n in labelled if n not in copies]
        labels, classes = _labels([cells[n] for n in labelled], selection)
        ids, notes = [patients.ids[n] for n in labelled], list(patients.notes)
        if unlabelled := sorted(set(patients.ids) - set(ids) - {patients.ids[n] for n in copies}):
            notes.append(f"Left out, for lack of a label: {few(unlabelled)}.")

        def column(name: str) -> list[str]:
            cells = patients.cells(name)
            if cells is None:
                raise no_column(name, "--clinical")
            return [cells[n] for n in labelled]

        values = {names.respelt(name): _numbers(name, column(name), ids) for name in measured}
        variables = {}
        for name in selection.clinical:
            variable = _variable(name, column(name))
            if variable.name in values:
                raise Refusal("bad-option", f"{variable.name} is named twice.", "Check --clinical.")
            variables[variable.name] = variable
            values[variable.name] = _clinical_values(variable, column(name), ids)
        if empty := [name for name, found in values.items() if np.isnan(found).all()]:
            notes.append(f"Not used, as they hold no values: {few(empty)}.")
        values = {name: found for name, found in values.items() if name not in empty}
        if not values:
            raise Refusal(
                "no-inputs",
                "No column has values under the name of a radiomics feature.",
                "Name the inputs with --features or --clinical.",
            )
        variables = {name: variable for name, variable in variables.items() if name in values}
        imaging = [name for name in values if name not in variables]
        return cls(patients, labelled, labels, classes, imaging, variables, values, notes)

    def variants(self) -> dict[str, list[str]]:
        """The inputs of each variant, the one with the most first."""
        single = {"imaging": self.imaging, "clinical": list(self.variables)}
        found = {name: inputs for name, inputs in single.items() if inputs}
        return {"combined": list(self.values), **found} if len(found) == 2 else found

    def rows(self, inputs: Sequence[str]) -> Array:
        return np.column_stack([self.values[name] for name in inputs])

    def matrix(self, inputs: Sequence[str]) -> Array:
        return design_matrix(self.rows(inputs), inputs, self.variables)

    def distinct(self, column: str) -> tuple[str, ...]:
        """What a descriptive column says of these patients."""
        cells = self.patients.cells(column)
        return tuple(sorted({cells[n] for n in self.labelled} - {""})) if cells else ()


def _imaging_columns(available: list[str], globs: Sequence[str]) -> list[str]:
    if not globs:
        return [name for name in available if names.parse(names.respelt(name))]
    chosen = set()
    for glob in globs:
        pattern = glob.casefold()
        found = {n for n in available if n == glob or fnmatch.fnmatchcase(n.casefold(), pattern)}
        if not found:
            raise no_column(f"that matches {glob}", "--features")
        chosen |= found
    return [name for name in available if name in chosen]


def _copies(patients: Patients, measured: list[str], among: list[int]) -> dict[int, None]:
    """One lesion under two IDs would sit in a training fold and its test fold at once."""
    rows = list(zip(*(patients.cells(name) or [] for name in measured[:200]), strict=True))
    first: dict[tuple[str, ...], int] = {}
    return {
        n: None
        for n in (among if rows else ())
        # Coarse values can be equal by chance; several of many digits cannot.
        if first.setdefault(rows[n], n) != n and sum(len(cell) > 5 for cell in rows[n]) >= 3
    }


def _labels(cells: list[str], selection: Selection) -> tuple[Array, tuple[str, str]]:
    def canonical(cell: str) -> str:
        return cell.strip().casefold().removesuffix(".0")

    keys = [canonical(cell) for cell in cells]
    spelt = dict(sorted(zip(keys, (cell.removesuffix(".0") for cell in cells), strict=True)))
    found = f"The label {selection.label} has the values: {few(list(spelt.values())) or 'none'}."
    if len(spelt) != 2:
        raise Refusal("bad-label", found, "It must have exactly two.")
    positive = canonical(selection.positive or ("1" if spelt.keys() == {"0", "1"} else ""))
    if positive not in spelt:
        raise Refusal("bad-label", found, "Say which is the positive class with --positive.")
    labels = (np.array(keys) == positive).astype(int)
    if (smaller := int(np.bincount(labels).min())) < MIN_PER_CLASS:
        raise Refusal(
            "too-few-patients",
            f"The smaller class has {smaller} patients.",
            f"Cross-validation needs at least {MIN_PER_CLASS} in each.",
        )
    positive_class = spelt.pop(positive)
    return labels, (spelt.popitem()[1], positive_class)


def _numbers(name: str, cells: list[str], ids: list[str]) -> Array:
    values = np.full(len(cells), math.nan)
    for n, cell in enumerate(cells):
        if cell.casefold() not in clinical.MISSING:
            if not _is_number(cell):
                raise Refusal(
                    "bad-value",
                    f"Column {name} holds {cell[:40]!r} for patient {ids[n]}.",
                    "Give a number or leave it empty; a column of categories goes in --clinical.",
                )
            values[n] = float(cell)
    return values


def _is_number(cell: str) -> bool:
    try:
        return math.isfinite(float(cell))
    except ValueError:
        return False


def _variable(column: str, cells: list[str]) -> Variable:
    """A standard variable by its name, or else one of the type that its values suggest."""
    name = clinical.variable_name(column)
    if name in clinical.STANDARD:
        return clinical.STANDARD[name]
    spellings = {cell.casefold() for cell in cells} - clinical.MISSING
    if all(map(clinical.is_binary, spellings)):
        return Variable(name=name, description=column, type="binary")
    if 2 * sum(map(_is_number, spellings)) > len(spellings):
        return Variable(name=name, description=column, type="number")
    if len(spellings) > MAX_CATEGORIES:
        raise Refusal(
            "bad-value",
            f"Column {column} has {len(spellings)} different texts.",
            f"Group them into at most {MAX_CATEGORIES} categories.",
        )
    categories = tuple(sorted(spellings))
    return Variable(name=name, description=column, type="category", categories=categories)


def _clinical_values(variable: Variable, cells: list[str], ids: list[str]) -> Array:
    values = np.empty(len(cells))
    for n, cell in enumerate(cells):
        try:
            values[n] = variable.parse(cell)
        except Refusal as refusal:
            raise refusal.about(f"Patient {ids[n]}") from None
    if variable.unit == "mm" and (values < 10).sum() > (values >= 10).sum():
        raise Refusal(
            "bad-value",
            f"Most values of {variable.name} are below 10, so they look like centimetres.",
            "Give millimetres.",
        )
    return values
