"""This step takes a data folder from format 2 to format 3, which has a score for each breast."""

from nacrad_service.store.connection import Connection
from nacrad_service.store.data_folder import DataFolder

_STATEMENTS = (
    "ALTER TABLE scores RENAME TO old_scores",
    """CREATE TABLE scores (
        model TEXT NOT NULL REFERENCES models,
        case_id INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
        probability REAL,
        variant TEXT,
        positive INTEGER,
        code TEXT,  -- why there is no probability
        side TEXT,
        scanned TEXT NOT NULL,
        size REAL NOT NULL,
        shifts TEXT NOT NULL,
        is_named INTEGER NOT NULL  -- as a tumour, and not just taken for one
    )""",
    "INSERT INTO scores SELECT *, 1 FROM old_scores",
    "DROP TABLE old_scores",
    "CREATE INDEX scores_by_model ON scores (model, case_id)",
    "CREATE INDEX scores_by_case ON scores (case_id)",
    # The active models then score each case again, and check it against any images it still has.
    "UPDATE cases SET scored = 0",
)


def run(db: Connection, folder: DataFolder) -> None:
    for statement in _STATEMENTS:
        db.execute(statement)
