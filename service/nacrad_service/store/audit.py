"""The audit trail: who sent, read or changed what. An entry is part of the change's transaction."""

import getpass
import os
import sqlite3
import time

SERVICE = "nacrad"


def note(
    db: sqlite3.Connection,
    actor: str,
    action: str,
    detail: str = "",
    *,
    patient_id: str | None = None,
    study_uid: str | None = None,
    case_id: int | None = None,
) -> None:
    db.execute(
        "INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
        [time.time(), actor, action, detail, case_id, patient_id, study_uid],
    )


def note_case(
    db: sqlite3.Connection, actor: str, action: str, case_id: int, detail: str = ""
) -> None:
    db.execute(
        """INSERT INTO audit
        SELECT NULL, ?, ?, ?, ?, id, patient_id, study_uid FROM cases WHERE id = ?""",
        [time.time(), actor, action, detail, case_id],
    )


def entries(
    db: sqlite3.Connection, limit: int, patient_id: str | None = None, since: float = 0
) -> list[sqlite3.Row]:
    """The newest, oldest first."""
    chosen = "AND patient_id = :patient" if patient_id else ""
    rows = db.execute(
        f"SELECT * FROM audit WHERE time >= :since {chosen} ORDER BY time DESC LIMIT :limit",
        {"since": since, "patient": patient_id, "limit": limit},
    )
    return rows.fetchall()[::-1]


def shell_user() -> str:
    try:
        return f"shell:{os.environ.get('SUDO_USER') or getpass.getuser()}"
    except (KeyError, OSError):  # A container's user may have no name.
        return f"shell:{os.getuid()}"
