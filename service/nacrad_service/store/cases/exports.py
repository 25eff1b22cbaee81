"""This module lists the cases that can be exported, and notes those that were."""

import sqlite3
import time
from collections.abc import Iterable

from nacrad_service.store import audit
from nacrad_service.store.cases.case import Inputs, existing, inputs_of
from nacrad_service.store.cases.overview import CaseOverview
from nacrad_service.store.database import Database, value_of
from nacrad_service.store.models import Scope


def cases_with_results(db: sqlite3.Connection) -> list[CaseOverview]:
    """Return those that are not retracted, by patient, and each patient's newest first."""
    rows = db.execute(
        """SELECT * FROM cases WHERE retracted IS NULL AND result_uid IS NOT NULL
        ORDER BY patient_id, issuer, id DESC"""
    )
    return [value_of(CaseOverview, row) for row in rows]


def inputs(database: Database, case_id: int, scope: Scope) -> Inputs:
    with database.reading() as db:
        return inputs_of(database.folder, db, existing(db, case_id), scope)


def note_exported(db: sqlite3.Connection, case_ids: Iterable[int], actor: str) -> None:
    for case_id in case_ids:
        db.execute(
            "UPDATE cases SET exported = ifnull(exported, ?) WHERE id = ?", [time.time(), case_id]
        )
        audit.note_case(db, actor, "exported", case_id)
