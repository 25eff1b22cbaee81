"""This module stores values and outcomes, and has the cases that they change scored again."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from nacrad.clinical import bad_value
from nacrad_service.clinical.entries import Chart, Entry, PatientKey
from nacrad_service.decisions.schedule import Reopened
from nacrad_service.decisions.states import State
from nacrad_service.store import audit, progress
from nacrad_service.store.connection import Connection
from nacrad_service.store.database import Database
from nacrad_service.store.derived import gaps

ENTRY_COLUMNS = "kind, name, value, side, date, source, entered, note, written"
_PATIENTS_IN_TURN = 500
_OF_PATIENT = "patient_id = :id COLLATE NOCASE AND patient_id = :id AND issuer = :issuer"


@dataclass(frozen=True)
class StoredEntries:
    patients: int
    changed: int  # values
    cases: list[int]  # that are scored again


def entries_of(db: Connection, patient: PatientKey) -> list[Entry]:
    rows = db.execute(
        f"SELECT {ENTRY_COLUMNS} FROM clinical WHERE patient_id = ? AND issuer = ? ORDER BY id",
        patient,
    )
    return [Entry(*row) for row in rows]


def chart_of(db: Connection, patient: PatientKey, but_for: int | None = None) -> Chart:
    """Read a patient's chart. `but_for` is a case whose lesions the caller knows better."""
    others = db.execute(
        f"""SELECT study_date, sides FROM whole_cases
        WHERE {_OF_PATIENT} AND :id != '' AND retracted IS NULL AND id IS NOT :case""",
        patient._asdict() | {"case": but_for},
    ).fetchall()
    return Chart.of(entries_of(db, patient), others)


def entries_by_issuer(db: Connection, patient_id: str) -> dict[str, list[Entry]]:
    """Return the entries under a patient ID, for each issuer that uses it."""
    issuers = db.execute(
        "SELECT DISTINCT issuer FROM clinical WHERE patient_id = ? ORDER BY issuer", [patient_id]
    )
    return {name: entries_of(db, PatientKey(patient_id, name)) for (name,) in issuers.fetchall()}


def store(db: Connection, given: Iterable[tuple[PatientKey, Entry]], actor: str) -> StoredEntries:
    """Store the entries. Each replaces the entry of the same name, side and date."""
    by_patient = _by_patient(given)
    today, changed, cases = date.fromtimestamp(db.wall).isoformat(), 0, list[int]()
    for patient, entries in by_patient.items():
        news = _news(entries, entries_of(db, patient))
        for entry in news:
            row = vars(entry) | patient._asdict() | {"today": today, "now": db.now}
            db.execute(
                """DELETE FROM clinical WHERE patient_id = :id AND issuer = :issuer
                    AND +kind = :kind AND +name = :name AND side IS :side AND date IS :date""",
                row,
            )
            db.execute(
                """INSERT INTO clinical VALUES
                (NULL, :id, :issuer, :kind, :name, :value, :side, :date, :source, :today, :note,
                    :written, NULL, :now)""",
                row,
            )
        if news:
            changed += len(news)
            names = ", ".join(dict.fromkeys(entry.name for entry in news))
            audit.note(db, actor, "entered", names, patient_id=patient.id)
            refresh(db, patient)
        if any(entry.kind == "clinical" for entry in news):
            cases += score_again(db, patient)
    return StoredEntries(len(by_patient), changed, cases)


def _key(entry: Entry) -> tuple[str | None, ...]:
    return entry.kind, entry.name, entry.side, entry.date


def _news(given: list[Entry], known: list[Entry]) -> list[Entry]:
    """Return the new entries. A known one is new again if a later entry has contradicted it."""
    places, keys = {_key(entry): n for n, entry in enumerate(known)}, set(map(_key, given))

    def stands(entry: Entry) -> bool:
        if (place := places.get(_key(entry))) is None:
            return False
        later = (e for e in known[place + 1 :] if e.name == entry.name and _key(e) not in keys)
        rivals = [e for e in later if len({e.side, entry.side} - {None}) < 2]
        return all(other.value == entry.value for other in (known[place], *rivals))

    return [entry for entry in given if not stands(entry)]


def store_in_turns(
    database: Database, given: Sequence[tuple[PatientKey, Entry]], actor: str
) -> StoredEntries:
    """Store some patients at a time, so that a large table does not hold up the intake."""
    patients = list(_by_patient(given).items())
    changed, cases = 0, list[int]()
    for first in range(0, len(patients), _PATIENTS_IN_TURN):
        turn = patients[first : first + _PATIENTS_IN_TURN]
        with database.transaction() as db:
            done = store(db, ((patient, e) for patient, entries in turn for e in entries), actor)
        changed, cases = changed + done.changed, cases + done.cases
        if first:
            time.sleep(0.01)  # SQLite's lock has no queue.
    return StoredEntries(len(patients), changed, cases)


def _by_patient(given: Iterable[tuple[PatientKey, Entry]]) -> dict[PatientKey, list[Entry]]:
    found: dict[PatientKey, dict[object, Entry]] = defaultdict(dict)
    for patient, entry in given:
        if found[patient].setdefault(_key(entry), entry).value != entry.value:
            cause = f"A patient is given two values of {entry.name}."
            raise bad_value(cause, "Keep one, or give each a side or date.")
    return {patient: list(entries.values()) for patient, entries in found.items()}


def score_again(db: Connection, patient: PatientKey, but_for: int | None = None) -> list[int]:
    """Have those of the patient's cases scored again whose results her values could change."""
    rows = db.execute(
        f"""SELECT id, state, result_uid FROM whole_cases
        WHERE {_OF_PATIENT} AND retracted IS NULL AND id IS NOT :case""",
        patient._asdict() | {"case": but_for},
    )
    found = [
        number
        for number, state, result in rows.fetchall()
        if state == State.ANALYSING or (result and state != State.REFUSED)
    ]
    for number in found:
        progress.apply(db, number, Reopened(is_renewal=True))
    return found


def chart_changed(db: Connection, patient: PatientKey, case_id: int) -> None:
    """Heed that one case's side or date can change which values apply to her other cases."""
    if entries_of(db, patient):
        score_again(db, patient, case_id)


def refresh(db: Connection, patient: PatientKey) -> None:
    """Mark what the patient's cases lack. Call this whenever her entries or her cases change."""
    gaps.mark(db, patient, chart_of(db, patient))


def unmatched(db: Connection, patients: Iterable[PatientKey]) -> dict[PatientKey, str | None]:
    """Return the patients without a case, each with the reason if a case comes close."""
    found: dict[PatientKey, str | None] = {}
    for patient in patients:
        padded = [patient.id.zfill(n) for n in range(len(patient.id), 17) if patient.id.isdecimal()]
        spellings = padded or [patient.id]
        near = db.execute(
            f"""SELECT DISTINCT patient_id, issuer FROM cases
            WHERE patient_id COLLATE NOCASE IN ({", ".join("?" * len(spellings))})""",
            spellings,
        ).fetchall()
        if patient not in map(tuple, near):
            found[patient] = _difference(patient, PatientKey(*near[0])) if near else None
    return found


def _difference(given: PatientKey, known: PatientKey) -> str:
    if given.id != known.id:
        return "their images have the ID with leading zeros, or in another letter case"
    return f"their images name {f'the issuer {known.issuer}' if known.issuer else 'no issuer'}"
