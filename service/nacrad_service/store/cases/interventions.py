"""A user can retry a case, or retract its result."""

import sqlite3
import time

from nacrad import Refusal
from nacrad_service.store import audit, outbox
from nacrad_service.store.cases.case import existing
from nacrad_service.store.cases.states import Event, move


def retry(db: sqlite3.Connection, case_id: int, actor: str) -> None:
    """Make analysis, retrieval and delivery due now, and forget their earlier failures."""
    row = existing(db, case_id)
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
    outbox.retry_now(db, case_id)
    audit.note_case(db, actor, "retried", case_id)


def retract(db: sqlite3.Connection, case_id: int, reason: str | None, actor: str) -> None:
    """Have a retraction replace the result. Without a reason, have the case analysed again."""
    row = existing(db, case_id)
    if row["result_uid"] is None:
        raise Refusal("no-result", f"Case {case_id} has no result yet.", "Wait for it.")
    if reason is not None:
        if not 0 < len(reason := " ".join(reason.split())) <= 300 or not reason.isprintable():
            raise Refusal(
                "bad-option", "The reason is empty, too long or no text.", "Give up to 300 letters."
            )
        # What is known to be wrong must not still go out.
        if row["retracted"] is None:
            outbox.withdraw(db, case_id)
        db.execute("DELETE FROM scores WHERE case_id = ?", [case_id])
    now = time.time()
    move(db, row, Event.RETRY, due=now, is_errand=0, rewritten=1, strikes=0, retracted=reason)
    audit.note_case(db, actor, "retracted" if reason else "restored", case_id)
