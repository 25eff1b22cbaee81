"""Results that a destination has yet to accept."""

import sqlite3
import time
from collections.abc import Iterable
from dataclasses import dataclass

from nacrad_service.data_folder import FORMS
from nacrad_service.database import Database

_BATCH = 50


@dataclass(frozen=True)
class Letter:
    id: int
    result_uid: str
    form: str
    case_id: int
    attempts: int
    due: float


def post(db: sqlite3.Connection, result_uid: str, destinations: Iterable[str]) -> None:
    """Within the caller's transaction, and at most once for each destination."""
    db.executemany(
        "INSERT OR IGNORE INTO outbox (result_uid, form, destination, due) VALUES (?, ?, ?, ?)",
        [(result_uid, form, to, time.time()) for to in destinations for form in FORMS],
    )


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def pending(self, destination: str) -> list[Letter]:
        """Those due first. A result never overtakes the one that it replaces."""
        with self._database.transaction() as db:
            rows = db.execute(
                """SELECT id, result_uid, form, case_id, attempts, due
                FROM outbox JOIN results ON uid = result_uid
                WHERE destination = :to AND delivered IS NULL AND NOT EXISTS (
                    SELECT 1 FROM outbox AS earlier
                    WHERE earlier.result_uid = replaces AND earlier.destination = :to
                        AND earlier.form = outbox.form AND earlier.delivered IS NULL)
                ORDER BY due, id LIMIT :batch""",
                {"to": destination, "batch": _BATCH},
            )
            return [Letter(*row) for row in rows]

    def mark_delivered(self, letter: Letter) -> None:
        with self._database.transaction() as db:
            db.execute("UPDATE outbox SET delivered = ? WHERE id = ?", [time.time(), letter.id])

    def retry_at(self, letter: Letter, due: float) -> None:
        with self._database.transaction() as db:
            db.execute(
                "UPDATE outbox SET attempts = attempts + 1, due = ? WHERE id = ?", [due, letter.id]
            )

    def resume(self, destinations: list[str]) -> None:
        """At start: try everything now. What waits for an address that is no longer configured
        goes to those that are, or correcting a wrong address would strand it.
        """
        with self._database.transaction() as db:
            waiting = "SELECT id, result_uid, destination FROM outbox WHERE delivered IS NULL"
            for number, uid, destination in db.execute(waiting).fetchall():
                if destinations and destination not in destinations:
                    db.execute("DELETE FROM outbox WHERE id = ?", [number])
                    post(db, uid, destinations)
            db.execute("UPDATE outbox SET due = 0, attempts = 0 WHERE delivered IS NULL")

    def count(self) -> int:
        with self._database.transaction() as db:
            return int(
                db.execute("SELECT count(*) FROM outbox WHERE delivered IS NULL").fetchone()[0]
            )
