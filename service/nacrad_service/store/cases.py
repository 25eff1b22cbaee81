"""The queue of cases, and what each analysis makes of its case."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from nacrad.files import write_atomically
from nacrad_service.jobs import Concluded, SpooledImage
from nacrad_service.store import audit, outbox, spool
from nacrad_service.store.database import Database
from nacrad_service.store.states import Event, State, move


@dataclass(frozen=True)
class Case:
    """As it stood when a worker took it."""

    id: int
    seg: Path
    images: list[SpooledImage]
    revision: int
    last_input: float
    due: float
    lacks: str | None
    strikes: float
    result_uid: str | None
    source_is_series: bool
    expected: int | None
    asks: int
    ask_due: float | None
    is_complete: bool  # the PACS has no image that is not here
    is_purged: bool  # fewer images are here than its result was made from

    @classmethod
    def of(cls, database: Database, db: sqlite3.Connection, row: sqlite3.Row) -> "Case":
        found = spool.images_of(db, row["source_key"], "series_uid, uid, header").fetchall()
        copied = "id revision last_input due lacks strikes result_uid expected asks ask_due"
        return cls(
            seg=database.folder.spooled(row["seg_series"], row["seg_uid"]),
            images=[SpooledImage(*image) for image in found],
            source_is_series=bool(row["source_is_series"]),
            is_complete=row["complete_revision"] == row["revision"],
            is_purged=len(found) < row["purged_images"],
            **{name: row[name] for name in copied.split()},
        )


def fetch(db: sqlite3.Connection, case_id: int) -> sqlite3.Row | None:
    row: sqlite3.Row | None = db.execute("SELECT * FROM cases WHERE id = ?", [case_id]).fetchone()
    return row


class Cases:
    def __init__(self, database: Database, destinations: Iterable[str]) -> None:
        self._database, self._destinations = database, list(destinations)

    def recover(self) -> None:
        """At start. A stop of the service is no case's fault."""
        with self._database.transaction() as db:
            for row in db.execute(
                "SELECT * FROM cases WHERE state = ?", [State.ANALYSING]
            ).fetchall():
                move(db, row, Event.INTERRUPT, due=time.time())

    def next_due(self) -> float | None:
        with self._database.reading() as db:
            row = _first(db)
        return row["due"] if row else None

    def claim(self) -> Case | None:
        """The case that has been due longest."""
        with self._database.transaction() as db:
            row = _first(db)
            if row is None or row["due"] > time.time():
                return None
            move(db, row, Event.START, due=None, wake_revision=None, rewritten=0)
            return Case.of(self._database, db, row)

    @contextmanager
    def _claimed(self, case: Case) -> Iterator[tuple[sqlite3.Connection, sqlite3.Row | None]]:
        """No row if the case was erased meanwhile."""
        with self._database.transaction() as db:
            yield db, fetch(db, case.id)

    def wait(
        self, case: Case, lacks: str, until: float, arrivals: int | None, ask_at: float | None
    ) -> None:
        """Until that time, or until so many more images have come."""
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

    def interrupt(self, case: Case, strikes: float = 0, give_up: bool = False) -> None:
        with self._claimed(case) as (db, row):
            if row is None or row["state"] != State.ANALYSING:
                return
            strikes += row["strikes"]
            if give_up and row["due"] is None:
                move(db, row, Event.GIVE_UP, strikes=strikes, lacks=None)
                audit.note_case(db, audit.SERVICE, "failed", case.id)
            else:
                move(db, row, Event.INTERRUPT, strikes=strikes, due=time.time())

    def confirm(self, case: Case) -> None:
        """Its result stands, and goes to any destination that has been added since."""
        with self._claimed(case) as (db, row):
            if row is None:
                return
            found = db.execute("SELECT outcome FROM results WHERE uid = ?", [row["result_uid"]])
            if (result := found.fetchone()) is None:
                move(db, row, Event.INTERRUPT, due=time.time())
                return
            _end(db, row, result["outcome"], keep_asking=case.is_purged)
            outbox.post(db, row["result_uid"], self._destinations)

    def conclude(self, case: Case, result: Concluded) -> bool:
        """Stores a result, makes it the current one and posts it, unless it is outdated already."""
        with self._claimed(case) as (db, row):
            if row is None:
                return False
            self._unstage(row["staged_uid"])
            db.execute("UPDATE cases SET staged_uid = ? WHERE id = ?", [result.uid, case.id])
        for name, content in result.files.items():
            write_atomically(self._database.folder.results / name, content)
        with self._claimed(case) as (db, row):
            if row is None:
                self._unstage(result.uid)
                return False
            if row["rewritten"] or (row["revision"] != case.revision and not result.settled):
                self._unstage(result.uid)
                move(db, row, Event.LACK, due=time.time(), staged_uid=None)
                return False
            now, codes = time.time(), " ".join(sorted(result.codes))
            db.execute(
                "INSERT INTO results VALUES (?, ?, ?, ?, ?, ?, ?)",
                [
                    result.uid,
                    case.id,
                    case.result_uid,
                    row["patient_id"],
                    result.outcome,
                    codes,
                    now,
                ],
            )
            columns = {"result_uid": result.uid, "staged_uid": None, "idle_since": now}
            _end(db, row, result.outcome, keep_asking=False, purged_images=0, **columns)
            audit.note_case(db, audit.SERVICE, result.outcome, case.id, codes)
            outbox.post(db, result.uid, self._destinations)
        return True

    def _unstage(self, uid: str | None) -> None:
        for path in self._database.folder.result_files(uid) if uid else ():
            path.unlink(missing_ok=True)

    def reopen(self, code: str) -> None:
        """The cases whose result gives this reason."""
        with self._database.reading() as db:
            found = db.execute(
                """SELECT id FROM results JOIN cases ON id = case_id AND uid = result_uid
                WHERE instr(codes, ?)""",
                [code],
            ).fetchall()
        with self._database.transaction() as db:
            db.executemany("UPDATE cases SET due = 0 WHERE id = ?", found)


def retry(db: sqlite3.Connection, row: sqlite3.Row, actor: str) -> None:
    """Analysis, retrieval and delivery, all at once and with a clean slate."""
    now = time.time()
    asking: dict[str, object] = {"asks": 0, "expected": None, "growing": 0, "ask_problem": None}
    if not row["holds_images"]:
        asking["ask_due"] = now
    move(db, row, Event.RETRY, due=now, strikes=0, idle_since=now, lacks=None, **asking)
    outbox.hurry(db, row["id"])
    audit.note_case(db, actor, "retried", row["id"])


def _first(db: sqlite3.Connection) -> sqlite3.Row | None:
    row: sqlite3.Row | None = db.execute(
        "SELECT * FROM cases WHERE due IS NOT NULL AND state != ? ORDER BY due LIMIT 1",
        [State.ANALYSING],
    ).fetchone()
    return row


def _end(
    db: sqlite3.Connection, row: sqlite3.Row, outcome: str, keep_asking: bool, **columns: object
) -> None:
    refused = outcome == State.REFUSED
    if not refused and not keep_asking:
        columns |= {"ask_due": None, "ask_problem": None}
    # Any image may cure a refusal, whereas a result is checked only when the sending has stopped.
    wake = 0 if refused else None
    move(db, row, Event(outcome), lacks=None, strikes=0, wake_revision=wake, **columns)
