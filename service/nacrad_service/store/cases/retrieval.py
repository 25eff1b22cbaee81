"""A case's retrieval state says what the PACS has told of its images, and when to ask again."""

import sqlite3
import time
from dataclasses import dataclass
from typing import TypedDict

from nacrad_service.loop import backoff
from nacrad_service.settings.settings import Settings
from nacrad_service.store.cases.case import Case, fetch
from nacrad_service.store.database import value_of


@dataclass(frozen=True)
class RetrievalState:
    """schema.sql explains each field."""

    id: int
    state: str
    source_key: str
    source_is_series: bool
    source_study: str
    scope: str
    revision: int
    last_input: float
    ask_due: float | None
    asks: int
    expected: int | None
    growing: bool

    @property
    def needs_one_series(self) -> bool:
        """A frame of reference is no query key, and a model with roles needs several series."""
        return self.source_is_series and self.scope == "series"


class PacsCount(TypedDict, total=False):
    """An answer of the PACS changes the keys that are given, and leaves the others."""

    expected: int | None
    growing: bool


def next_ask(case: Case, lacks_images: bool, settings: Settings) -> float | None:
    """Return when to ask the PACS about a case that has to wait, unless that is arranged."""
    if not settings.retrieve_from or not (lacks_images or case.needs_one_series):
        return None
    all_are_here = case.ask_due is not None and len(case.inputs.images) == case.expected != 0
    if all_are_here or (not case.asks and case.expected is None and case.ask_due is None):
        return time.time()
    if lacks_images and case.ask_due is None:  # The PACS may itself still be receiving them.
        return time.time() + backoff(settings.retrieve_seconds, case.asks)
    return None


def first_to_ask(db: sqlite3.Connection) -> RetrievalState | None:
    rows = db.execute("SELECT * FROM cases WHERE ask_due IS NOT NULL ORDER BY ask_due LIMIT 1")
    return next((value_of(RetrievalState, row) for row in rows.fetchall()), None)


def state_of(db: sqlite3.Connection, case_id: int) -> RetrievalState | None:
    """There is none if the case has been erased."""
    row = fetch(db, case_id)
    return value_of(RetrievalState, row) if row else None


def study_of(db: sqlite3.Connection, case: RetrievalState) -> str:
    """Images that have come name their study more surely than the segmentation does."""
    found = db.execute("SELECT study_uid FROM series WHERE uid = ?", [case.source_key]).fetchone()
    return str(found[0]) if found else case.source_study


def note_answer(
    db: sqlite3.Connection,
    case_id: int,
    count: PacsCount,
    ask_due: float | None,
    complete_revision: int | None,
    problem: str | None,
) -> None:
    """Store what the PACS said, and have a case that is waiting looked at again."""
    news = {
        **count,
        "ask_due": ask_due,
        "complete_revision": complete_revision,
        "ask_problem": problem,
    }
    assignments = ", ".join(f"{name} = :{name}" for name in news)
    db.execute(
        f"""UPDATE cases SET {assignments},
            asks = asks + (:ask_due IS NULL),
            due = iif(state IN ('waiting', 'analysing'), :now, due)
        WHERE id = :id""",
        news | {"id": case_id, "now": time.time()},
    )


def note_failure(db: sqlite3.Connection, case_id: int, problem: str, retry_at: float) -> None:
    db.execute(
        """UPDATE cases SET asks = asks + 1, ask_problem = ?,
            ask_due = iif(ask_due IS NULL, NULL, ?) WHERE id = ?""",
        [problem, retry_at, case_id],
    )
