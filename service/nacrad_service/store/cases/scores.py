"""What the live and the shadow model make of each case. None of it is sent anywhere."""

import json
import sqlite3
from dataclasses import asdict

from nacrad_service.store.cases.case import Case, fetch, keep
from nacrad_service.store.cases.states import ENDED
from nacrad_service.store.database import Database
from nacrad_service.store.models import lineup
from nacrad_service.workers.messages import Scored


def next_to_score(database: Database) -> Case | None:
    """New results first, then the newest of those that the present models have not seen."""
    with database.reading() as db:
        row = db.execute(
            f"""SELECT * FROM cases INDEXED BY cases_by_scoring
            WHERE scored < ? AND state IN ({", ".join("?" * len(ENDED))})
            ORDER BY scored, id DESC LIMIT 1""",
            [lineup(db).generation, *ENDED],
        ).fetchone()
        return Case.of(database, db, row) if row else None


def note(database: Database, case: Case, found: Scored) -> None:
    with database.transaction() as db:
        row = fetch(db, case.id)
        if row is None or row["state"] not in ENDED or row["looks"] != case.looks:
            return
        keep(database.folder, case.id, found.keepsakes)
        for model, score in found.scores.items():
            db.execute(
                """REPLACE INTO scores VALUES (:model, :case_id, :probability, :variant, :positive,
                    :code, :side, :scanned, :size, :shifts)""",
                asdict(score)
                | {"model": model, "case_id": case.id, "shifts": json.dumps(score.shifts)},
            )
        db.execute(
            "UPDATE cases SET scored = ?, strikes = 0 WHERE id = ?",
            [case.lineup.generation, case.id],
        )


def backlog(db: sqlite3.Connection) -> int:
    """Cases that the present models have yet to score, those that wait for images among them."""
    found = db.execute("SELECT count(*) FROM cases WHERE scored < ?", [lineup(db).generation])
    return int(found.fetchone()[0])
