"""The queue hands out cases that are due, and stores what each analysis makes of its case."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from nacrad_service.clinical.entries import PatientKey
from nacrad_service.store import audit, outbox
from nacrad_service.store.cases.case import Case, fetch, keep, stored_sides
from nacrad_service.store.cases.states import Event, State, move
from nacrad_service.store.clinical import score_again
from nacrad_service.store.data_folder import Files
from nacrad_service.store.database import Database
from nacrad_service.store.models import active

TRIES = 3


@dataclass(frozen=True)
class NewResult:
    uid: str
    outcome: str
    codes: set[str]
    model: str | None
    sides: frozenset[str]
    settled: bool  # no image that is still to come could change it
    is_from_images: bool
    files: Files  # by form
    retained_files: Files  # by name


class CaseQueue:
    def __init__(self, database: Database, destinations: Iterable[str]) -> None:
        self._database, self._destinations = database, list(destinations)

    def recover(self) -> None:
        """Queue again the cases that a stop of the service interrupted. That counts as no crash."""
        with self._database.transaction() as db:
            for row in db.execute(
                "SELECT * FROM cases WHERE state = ?", [State.ANALYSING]
            ).fetchall():
                move(db, row, Event.INTERRUPT, due=time.time())

    def next_due(self) -> float | None:
        with self._database.reading() as db:
            row = _first(db)
        return row["due"] if row else None

    def claim(self, generation: int) -> Case | None:
        """Take the case that has been due longest, unless the models have just been swapped."""
        with self._database.transaction() as db:
            row = _first(db)
            if row is None or row["due"] > time.time() or active(db).generation != generation:
                return None
            case = Case.of(self._database, db, row)
            fresh = {"due": None, "wake_revision": None, "rewritten": 0, "scored": 0}
            move(db, row, Event.START, looks=case.attempts + 1, scope=case.models.scope, **fresh)
        return case

    @contextmanager
    def _claimed(self, case: Case) -> Iterator[tuple[sqlite3.Connection, sqlite3.Row | None]]:
        """Yield the case's row within a transaction, or None if it was erased meanwhile."""
        with self._database.transaction() as db:
            yield db, fetch(db, case.id)

    def wait(
        self, case: Case, lacks: str, until: float, arrivals: int | None, ask_at: float | None
    ) -> None:
        """Have the case wait until that time, or until so many more images have come."""
        with self._claimed(case) as (db, row):
            if row is None:
                return
            wake = arrivals and case.revision + arrivals
            if wake and row["revision"] >= wake:
                until = time.time()
            elif row["due"] is not None:
                until = row["due"]
            ask_due = min(filter(None, [ask_at, row["ask_due"]]), default=None)
            move(db, row, Event.LACK, lacks=lacks, due=until, wake_revision=wake, ask_due=ask_due)

    def interrupt(self, case: Case, crashes: float = 0, give_up: bool = False) -> None:
        with self._claimed(case) as (db, row):
            if row is None or row["state"] != State.ANALYSING:
                return
            crashes += row["strikes"]
            if give_up and row["due"] is None:
                move(db, row, Event.GIVE_UP, strikes=crashes, lacks=None)
                audit.note_case(db, audit.SERVICE, "failed", case.id)
            else:
                move(db, row, Event.INTERRUPT, strikes=crashes, due=time.time())

    def confirm(self, case: Case, retained_files: Files) -> None:
        """Let the case's result stand, and send it to any destination that has been added since."""
        with self._claimed(case) as (db, row):
            if row is None:
                return
            found = db.execute("SELECT outcome FROM results WHERE uid = ?", [row["result_uid"]])
            if (result := found.fetchone()) is None or row["rewritten"]:
                move(db, row, Event.INTERRUPT, due=time.time())
                return
            self._keep(case, retained_files, not case.inputs.is_purged)
            _end(db, row, result["outcome"])
            outbox.enqueue(db, row["result_uid"], self._destinations)

    def conclude(self, case: Case, result: NewResult) -> bool:
        """Store a result, make it current and queue it for delivery, unless it is outdated."""
        with self._claimed(case) as (db, row):
            if row is None:
                return False
            self._unstage(row["staged_uid"])
            db.execute("UPDATE cases SET staged_uid = ? WHERE id = ?", [result.uid, case.id])
        folder, sides = self._database.folder, stored_sides(result.sides)
        for form, content in result.files.items():
            folder.write(folder.result(result.uid, form), content)
        with self._claimed(case) as (db, row):
            if row is None:
                self._unstage(result.uid)
                return False
            if row["rewritten"] or (row["revision"] != case.revision and not result.settled):
                self._unstage(result.uid)
                move(db, row, Event.LACK, due=time.time(), staged_uid=None)
                return False
            now, codes = time.time(), " ".join(sorted(result.codes))
            known = result.uid, case.id, case.result_uid, row["patient_id"], result.outcome
            db.execute(
                "INSERT INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                [*known, codes, result.model, now],
            )
            self._keep(case, result.retained_files, result.is_from_images)
            columns = {"result_uid": result.uid, "staged_uid": None, "idle_since": now}
            if result.settled:
                columns |= {"ask_due": None, "ask_problem": None}
            if not case.low_priority:  # Earlier models scored other images, or another outline.
                db.execute("DELETE FROM scores WHERE case_id = ?", [case.id])
            if result.is_from_images:
                columns |= {"purged_images": 0, "purged_others": 0}
            _end(db, row, result.outcome, sides=sides, **columns)
            # This case's side or date can change which values apply to her other cases.
            if case.inputs.chart.entries and (sides != row["sides"] or not case.result_uid):
                score_again(db, PatientKey(row["patient_id"], row["issuer"]), case.id)
            audit.note_case(db, audit.SERVICE, result.outcome, case.id, codes)
            outbox.enqueue(db, result.uid, self._destinations)
        return True

    def _keep(self, case: Case, files: Files, is_from_images: bool) -> None:
        """Store the files. Measurements under other parameters may be of other images, and go."""
        outdated = "*.json" if files and is_from_images else None
        keep(self._database.folder, case.id, files, outdated)

    def _unstage(self, uid: str | None) -> None:
        if uid:
            self._database.folder.delete_result(uid)

    def reopen(self, code: str) -> None:
        """Queue again the cases whose result gives this reason."""
        with self._database.reading() as db:
            found = db.execute(
                """SELECT id FROM results JOIN cases ON id = case_id AND uid = result_uid
                WHERE instr(codes, ?)""",
                [code],
            ).fetchall()
        with self._database.transaction() as db:
            db.executemany("UPDATE cases SET due = 0, is_errand = 1 WHERE id = ?", found)


def _first(db: sqlite3.Connection) -> sqlite3.Row | None:
    """Return the case that is due first. One of low priority comes after others that are due."""
    query = """SELECT * FROM cases WHERE is_errand = ? AND due IS NOT NULL AND state != ?
        ORDER BY due LIMIT 1"""
    found = [row for is_low in (0, 1) for row in db.execute(query, [is_low, State.ANALYSING])]
    now = time.time()
    return min(found, key=lambda row: max(row["due"], now), default=None)


def _end(db: sqlite3.Connection, row: sqlite3.Row, outcome: str, **columns: object) -> None:
    # Any image may cure a refusal, whereas a result is checked only when the sending has stopped.
    wake = 0 if outcome == State.REFUSED else None
    move(
        db, row, Event(outcome), lacks=None, strikes=0, renewal=None, wake_revision=wake, **columns
    )
