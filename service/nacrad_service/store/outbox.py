"""The outbox lists the files of each result, and whether each destination has accepted them."""

import sqlite3
import time
from collections.abc import Iterable
from dataclasses import dataclass

from nacrad_service.store import audit
from nacrad_service.store.data_folder import DELIVERED_FORMS
from nacrad_service.store.database import Database, value_of

_BATCH = 50


@dataclass(frozen=True)
class OutboxItem:
    id: int
    result_uid: str
    form: str
    case_id: int
    attempts: int
    due: float
    created: float


@dataclass(frozen=True)
class Delivery:
    form: str
    destination: str
    problem: str | None
    delivered: float | None


@dataclass(frozen=True)
class PendingDelivery:
    destination: str
    problem: str | None
    due: float


def deliveries_of(db: sqlite3.Connection, result_uid: str) -> list[Delivery]:
    rows = db.execute("SELECT * FROM outbox WHERE result_uid = ?", [result_uid])
    return [value_of(Delivery, row) for row in rows]


def pending_of(db: sqlite3.Connection, case_id: int) -> list[PendingDelivery]:
    """Return one value for each destination that lacks a file of the case."""
    rows = db.execute(
        """SELECT destination, max(problem), min(due) FROM results JOIN outbox ON uid = result_uid
        WHERE case_id = ? AND +delivered IS NULL GROUP BY destination""",
        [case_id],
    )
    return [PendingDelivery(*row) for row in rows]


def enqueue(db: sqlite3.Connection, result_uid: str, destinations: Iterable[str]) -> None:
    """Queue a result within the caller's transaction, at most once for each destination."""
    db.executemany(
        "INSERT OR IGNORE INTO outbox (result_uid, form, destination, due) VALUES (?, ?, ?, ?)",
        [(result_uid, form, to, time.time()) for to in destinations for form in DELIVERED_FORMS],
    )


def retry_now(db: sqlite3.Connection, case_id: int) -> None:
    db.execute(
        """UPDATE outbox SET due = 0, attempts = 0
        WHERE delivered IS NULL AND result_uid IN (SELECT uid FROM results WHERE case_id = ?)""",
        [case_id],
    )


def withdraw(db: sqlite3.Connection, case_id: int) -> None:
    """Unqueue a case's results for destinations that have none of them yet.

    The other destinations need every result, since each names the one that it replaces.
    """
    db.execute(
        """WITH own AS (
            SELECT outbox.* FROM results JOIN outbox ON uid = result_uid WHERE case_id = ?)
        DELETE FROM outbox WHERE id IN (SELECT id FROM own WHERE destination NOT IN (
            SELECT destination FROM own WHERE delivered IS NOT NULL))""",
        [case_id],
    )


def resume(database: Database, destinations: list[str]) -> None:
    """Make everything due now, at a start.

    What waits for an address that is no longer configured goes to those that are. Otherwise,
    correcting a wrong address would leave it undelivered.
    """
    with database.transaction() as db:
        waiting = "SELECT id, result_uid, destination FROM outbox WHERE delivered IS NULL"
        for number, uid, destination in db.execute(waiting).fetchall():
            if destinations and destination not in destinations:
                db.execute("DELETE FROM outbox WHERE id = ?", [number])
                enqueue(db, uid, destinations)
        db.execute("UPDATE outbox SET due = 0, attempts = 0 WHERE delivered IS NULL")


class Outbox:
    """This is the outbox of one destination."""

    def __init__(self, database: Database, destination: str) -> None:
        self._database, self._destination = database, destination

    def pending(self) -> list[OutboxItem]:
        """Return the items that are due first.

        A result never overtakes the one that it replaces.
        """
        with self._database.reading() as db:
            rows = db.execute(
                """SELECT id, result_uid, form, case_id, attempts, due, created
                FROM outbox JOIN results ON uid = result_uid
                WHERE destination = :to AND delivered IS NULL AND NOT EXISTS (
                    SELECT 1 FROM outbox AS earlier
                    WHERE earlier.result_uid = replaces AND earlier.destination = :to
                        AND earlier.form = outbox.form AND earlier.delivered IS NULL)
                ORDER BY due, id LIMIT :batch""",
                {"to": self._destination, "batch": _BATCH},
            )
            return [OutboxItem(*row) for row in rows]

    def mark_delivered(self, item: OutboxItem) -> None:
        now, detail = time.time(), f"{item.form} to {self._destination}"
        with self._database.transaction() as db:
            db.execute(
                "UPDATE outbox SET delivered = ?, problem = NULL WHERE id = ?", [now, item.id]
            )
            db.execute("UPDATE cases SET idle_since = ? WHERE id = ?", [now, item.case_id])
            audit.note_case(db, audit.SERVICE, "delivered", item.case_id, detail)

    def retry_at(self, item: OutboxItem, due: float, problem: str) -> None:
        with self._database.transaction() as db:
            db.execute(
                """UPDATE outbox SET attempts = attempts + 1, due = ?, problem = ?, held = 0
                WHERE id = ?""",
                [due, problem, item.id],
            )

    def hold(self, until: float, problem: str) -> None:
        """Delay every item, because the destination cannot be reached."""
        with self._database.transaction() as db:
            db.execute(
                """UPDATE outbox SET due = :until, problem = :problem, held = 1
                WHERE destination = :to AND delivered IS NULL AND due < :until""",
                {"until": until, "problem": problem, "to": self._destination},
            )

    def release(self) -> None:
        with self._database.transaction() as db:
            db.execute(
                """UPDATE outbox SET due = 0, held = 0
                WHERE destination = ? AND delivered IS NULL AND held""",
                [self._destination],
            )
