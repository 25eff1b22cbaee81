"""A cut-off turns a measured marker, such as ER in percent or a HER2 score, into an outcome."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nacrad.arrays import Array
from nacrad.clinical.columns import WrittenColumn
from nacrad.clinical.faults import CellFaults
from nacrad.clinical.measures import (
    Classes,
    OutcomeMeasure,
    cut_off_classes,
    is_positive,
    marker_measure,
    unit_of_sizes,
)
from nacrad.clinical.sizes import column_unit
from nacrad.clinical.spans import NumberSpan
from nacrad.clinical.words import MISSING, plain
from nacrad_training.cohort.patients import Patients


@dataclass(frozen=True)
class CutOff:
    """A patient is positive from `least` upwards."""

    name: str
    least: float

    @property
    def columns(self) -> dict[str, str]:
        return {self.name: "--label"}

    @property
    def barred(self) -> Sequence[str]:
        return [self.name]

    def read(self, patients: Patients) -> tuple[Array, Classes]:
        measures = {self.name: marker_measure(self.name, self.least)}
        return measured_labels(patients, measures, self.columns), cut_off_classes(self.least)


def measured_labels(
    patients: Patients, measures: Mapping[str, OutcomeMeasure], options: Mapping[str, str]
) -> Array:
    """Return 1, 0 or NaN for each patient. `options` says which option names each column."""
    faults = CellFaults("patient", patients.ids)
    found: list[list[tuple[OutcomeMeasure, NumberSpan | None]]] = [[] for _ in patients.ids]
    columns = {name: patients.column(name, options[name]) for name in measures}
    shared = unit_of_sizes(measures, columns)
    units = [
        shared or unit_of_sizes(measures, {name: [cells[row]] for name, cells in columns.items()})
        for row in range(len(patients.ids))
    ]
    for name, measure in measures.items():
        cells = columns[name]
        column = WrittenColumn(name, cells, column_unit(cells), doubts=measure.doubts(cells))
        for row, cell in enumerate(cells):
            with faults.at(row, name):
                unit, is_missing = units[row] or column.coding, plain(cell) in MISSING
                span = None if is_missing else measure.read(column.check(row), unit)
                found[row].append((measure, span))
    faults.refuse("A word for no value goes in --missing, and classes in words go with --positive.")
    return np.array([math.nan if met is None else met for met in map(is_positive, found)], float)
