"""This module reads a table of values and outcomes as entries. One bad cell refuses it all."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from nacrad import Refusal, clinical
from nacrad.clinical import Variable, bad_value
from nacrad.tables import columns
from nacrad.tables.table import Table
from nacrad_service.clinical import cells as read
from nacrad_service.clinical.dates import Order, order_of, parse_date
from nacrad_service.clinical.entries import TREATMENT_START, Entry, Kind, PatientKey

_ISSUER = ("issuer", "issuer_of_patient_id")
_SIDE = ("side", "laterality", "breast")
_DATE = ("date", "biopsy_date", "sample_date", "pathology_date", "report_date", "date_of_biopsy")
_START = (TREATMENT_START, "treatment_start_date", "nac_start", "start_of_treatment", "chemo_start")
_OUTCOMES = ("response", "responder", "pcr", "outcome")
_ERRORS_SHOWN = 10
_MAX_CLASSES = 10


@dataclass(frozen=True)
class Choices:
    """These are the user's choices of columns, and of the order of dates."""

    id: str | None = None
    issuer: str | None = None
    side: str | None = None
    date: str | None = None
    treatment_start: str | None = None
    clinical: Sequence[str] = ()
    outcomes: Sequence[str] = ()
    date_order: Order | None = None


class ClinicalTable:
    """`variables` and `labels` are those that the site's models know."""

    def __init__(
        self,
        table: Table,
        choices: Choices,
        variables: Mapping[str, Variable],
        labels: Sequence[str],
    ) -> None:
        self._table, self._choices, self._variables = table, choices, variables
        self._id = self._column(choices.id, "--id", *columns.IDS)
        if self._id is None:
            raise Refusal(
                "no-column", f"{table.title} has no patient ID column.", "Name it with --id."
            )
        self._issuer = self._column(None, "", *_ISSUER)
        self._side = self._column(choices.side, "--side", *_SIDE)
        self._date = self._column(choices.date, "--date", *_DATE)
        self.taken = self._value_columns(labels)
        self.keys = list(filter(None, [self._id, self._issuer, self._side, self._date]))
        self.ignored = [name for name in table.columns if name not in {*self.keys, *self.taken}]
        # A row's date is its biopsy's, unless the table holds only outcomes and does not say so.
        self._dates_outcomes = {kind for kind, _ in self.taken.values()} == {"outcome"} and (
            bool(choices.date) or self._date == table.find("date")
        )
        self._orders = {
            name: choices.date_order or order_of(cells)
            for name, cells in table.columns.items()
            if name == self._date or self.taken.get(name) == ("clinical", TREATMENT_START)
        }

    def _column(self, given: str | None, option: str, *usual: str) -> str | None:
        if given and not self._table.find(given):
            raise Refusal(
                "no-column", f"{self._table.title} has no column {given}.", f"Check {option}."
            )
        found = list(filter(None, map(self._table.find, [given] if given else usual)))
        if len(found) > 1 and option and self._table.find(columns.PATIENT) != found[0]:
            cause = f"{self._table.title} has the columns {' and '.join(found)}."
            raise Refusal("ambiguous-column", cause, f"Choose one with {option}.")
        return next(iter(found), None)

    def _value_columns(self, labels: Sequence[str]) -> dict[str, tuple[Kind, str]]:
        choices, table = self._choices, self._table
        named = {self._column(name, "--clinical") for name in choices.clinical}
        taken: dict[str, tuple[Kind, str]] = {}
        for column in table.columns:
            name = clinical.variable_name(column.partition(" [")[0])
            if name != "age" and (name in self._variables or column in named):
                taken[column] = "clinical", name
        if start := self._column(choices.treatment_start, "--treatment-start", *_START):
            taken[start] = "clinical", TREATMENT_START
        outcomes = [self._column(name, "--outcome") for name in choices.outcomes]
        for outcome in filter(None, outcomes or map(table.find, (*_OUTCOMES, *labels))):
            taken[outcome] = "outcome", outcome.strip().casefold()
        if not taken:
            raise Refusal(
                "no-column",
                f"{table.title} has no column of a known clinical variable or outcome.",
                "Name its columns with --clinical or --outcome.",
            )
        first: dict[tuple[Kind, str], str] = {}
        for column, meaning in taken.items():
            if first.setdefault(meaning, column) != column:
                cause = f"The columns {first[meaning]} and {column} are both {meaning[1]}."
                raise Refusal("ambiguous-column", cause, "Keep one of them.")
        return taken

    def read(self, source: str) -> list[tuple[PatientKey, Entry]]:
        found: dict[tuple[object, ...], tuple[PatientKey, Entry]] = {}
        errors = []
        clinical.check_dashes({column: self._table.columns[column] for column in self.taken})
        for row, line in enumerate(self._table.lines):
            try:
                for patient, entry in self._row(row, source):
                    key = patient, entry.kind, entry.name, entry.side, entry.date
                    if found.setdefault(key, (patient, entry))[1] != entry:
                        cause = f"An earlier row gives this patient another {entry.name}."
                        raise bad_value(cause, "Keep one, or give each a side or date.")
            except Refusal as refusal:
                errors.append(f"Row {line}: {refusal.cause} {refusal.remedy}")
        if errors:
            if len(errors) > _ERRORS_SHOWN:
                errors[_ERRORS_SHOWN:] = [f"And {len(errors) - _ERRORS_SHOWN} more."]
            cause = "\n".join([f"{self._table.title}:", *errors])
            raise bad_value(cause, "Nothing was imported.")
        for column, (kind, name) in self.taken.items():
            if kind == "clinical" and name in self._variables:
                cells = map(self._table.plain, self._table.columns[column])
                clinical.check_millimetres(self._variables[name], cells)
        for name, values in classes_in(found.values()).items():
            if len(values) > _MAX_CLASSES:
                cause = f"The outcome {name} has {len(values)} different values."
                raise bad_value(cause, "Give each patient's class, such as yes or no.")
        return list(found.values())

    def _row(self, row: int, source: str) -> list[tuple[PatientKey, Entry]]:
        def cell(column: str | None) -> str:
            return self._table.columns[column][row].strip() if column else ""

        stated = [column for column in self.taken if not clinical.says_nothing(cell(column))]
        if not stated:
            return []
        if not cell(self._id):
            raise bad_value("It has no patient ID.", "Give one.")
        patient = PatientKey(cell(self._id), cell(self._issuer) or self._choices.issuer or "")
        side, day = read.side_of(cell(self._side)), None
        if cell(self._date).casefold() not in clinical.UNSTATED:
            day = read.past(parse_date(cell(self._date), self._orders[self._date or ""]))
        found = []
        for column in stated:
            (kind, name), text = self.taken[column], cell(column)
            if kind == "outcome":
                dated = day if self._dates_outcomes else None
                entry = Entry(kind, name, read.outcome_value(name, text), side, dated, source)
            elif name == TREATMENT_START:
                start = read.clinical_value(name, text, self._variables, self._orders[column])
                entry = Entry(kind, name, start, source=source)
            else:
                value = read.clinical_value(name, self._table.plain(text), self._variables)
                entry = Entry(kind, name, value, side, day, source)
            found.append((patient, entry))
        return found


def classes_in(given: Iterable[tuple[PatientKey, Entry]]) -> dict[str, Counter[str]]:
    """Count how often each outcome has each value."""
    found: dict[str, Counter[str]] = defaultdict(Counter)
    for _, entry in given:
        if entry.kind == "outcome" and entry.value:
            found[entry.name][entry.value] += 1
    return found
