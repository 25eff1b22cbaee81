"""A user can enter clinical values and outcomes, by statement or by table, and read them back."""

from collections.abc import Sequence
from dataclasses import dataclass

from nacrad.clinical import Variable
from nacrad.tables.table import Table
from nacrad_service.clinical.entries import Entry, PatientKey
from nacrad_service.clinical.statement import PatientStatement
from nacrad_service.clinical.table import Choices, ClinicalTable
from nacrad_service.operations.user_context import UserContext
from nacrad_service.store import clinical
from nacrad_service.store.clinical import StoredEntries
from nacrad_service.store.vocabulary import outcome_labels, variables


@dataclass(frozen=True)
class Entered:
    entries: Sequence[tuple[PatientKey, Entry]]
    stored: StoredEntries
    unmatched: dict[PatientKey, str | None]  # who has no case, with why if one comes close


def vocabulary(user: UserContext) -> tuple[dict[str, Variable], list[str]]:
    """Return the clinical variables and the outcomes that this site's models know."""
    with user.database.reading() as db:
        return variables(db), outcome_labels(db)


def read(
    user: UserContext, statements: Sequence[PatientStatement], source: str
) -> list[tuple[PatientKey, Entry]]:
    return [pair for each in statements for pair in each.read(vocabulary(user)[0], source)]


def enter(user: UserContext, statements: Sequence[PatientStatement], source: str) -> Entered:
    known, _ = vocabulary(user)
    return _store(user, [pair for each in statements for pair in each.read(known, source)])


def import_table(
    user: UserContext, table: Table, choices: Choices, source: str
) -> tuple[ClinicalTable, Entered]:
    """The first value that is returned says how the table's columns were understood."""
    understood = ClinicalTable(table, choices, *vocabulary(user))
    return understood, _store(user, understood.read(source))


def _store(user: UserContext, given: Sequence[tuple[PatientKey, Entry]]) -> Entered:
    stored = clinical.store_in_turns(user.database, given, user.actor)
    with user.database.reading() as db:
        unmatched = clinical.unmatched(db, dict.fromkeys(patient for patient, _ in given))
    return Entered(given, stored, unmatched)
