"""What a user can do to a case."""

import sqlite3
import time

from nacrad import Refusal
from nacrad_service.store import audit, outbox
from nacrad_service.store.cases.states import Event, move


def retry(db: sqlite3.Connection, row: sqlite3.Row, actor: str) -> None:
    """Analysis, retrieval and delivery, all at once and with a clean slate."""
    now = time.time()
    asking = {"asks": 0, "expected": None, "growing": 0, "ask_problem": None, "ask_due": now}
    move(
        db,
        row,
        Event.RETRY,
        due=now,
        is_errand=0,
        renewal="retry",
        rewritten=1,
        strikes=0,
        idle_since=now,
        lacks=None,
        **asking,
    )
    outbox.retry_now(db, row["id"])
    audit.note_case(db, actor, "retried", row["id"])


def retract(db: sqlite3.Connection, row: sqlite3.Row, reason: str | None, actor: str) -> None:
    """A report that says so replaces its result. Without a reason, the case is analysed again."""
    if row["result_uid"] is None:
        raise Refusal("no-result", f"Case {row['id']} has no result yet.", "Wait for it.")
    if reason is not None:
        if not 0 < len(reason := " ".join(reason.split())) <= 300 or not reason.isprintable():
            raise Refusal(
                "bad-option", "The reason is empty, too long or no text.", "Give up to 300 letters."
            )
        # What is known to be wrong must not still go out.
        if row["retracted"] is None:
            outbox.withdraw(db, row["id"])
        db.execute("DELETE FROM scores WHERE case_id = ?", [row["id"]])
    now = time.time()
    move(db, row, Event.RETRY, due=now, is_errand=0, rewritten=1, strikes=0, retracted=reason)
    audit.note_case(db, actor, "retracted" if reason else "restored", row["id"])
