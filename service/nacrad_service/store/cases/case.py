"""One case, with all that a worker needs of it."""

import sqlite3
from dataclasses import dataclass, fields

from nacrad_service.clinical.entries import PatientKey
from nacrad_service.store.clinical import chart_of
from nacrad_service.store.data_folder import DataFolder
from nacrad_service.store.database import Database
from nacrad_service.store.models import ActiveModels, lineup
from nacrad_service.store.received import spool
from nacrad_service.workers.messages import Files, Inputs, Renewal, SpooledImage


@dataclass(frozen=True)
class Case:
    """As it stood when a worker took it."""

    id: int
    inputs: Inputs
    lineup: ActiveModels
    revision: int
    looks: int
    last_input: float
    due: float
    is_errand: bool
    lacks: str | None
    strikes: float
    result_uid: str | None
    retracted: str | None
    renewal: Renewal | None
    state: str
    scored: int
    expected: int | None
    asks: int
    ask_due: float | None
    needs_one_series: bool  # which its segmentation names
    is_complete: bool  # the PACS has no image that is not here

    @classmethod
    def of(cls, database: Database, db: sqlite3.Connection, row: sqlite3.Row) -> "Case":
        models = lineup(db)
        return cls(
            inputs=inputs_of(database.folder, db, row, models.scope),
            lineup=models,
            needs_one_series=row["source_is_series"] and models.scope == "series",
            is_complete=row["complete_revision"] == row["revision"],
            **{field.name: row[field.name] for field in fields(cls) if field.name in dict(row)},
        )


def inputs_of(folder: DataFolder, db: sqlite3.Connection, row: sqlite3.Row, scope: str) -> Inputs:
    images = spool.images_of(db, row["source_key"], "series_uid, uid, header").fetchall()
    others = spool.other_images(db, row, scope)
    segs = db.execute(
        """SELECT seg_series, seg_uid FROM cases WHERE patient_id = :patient_id COLLATE NOCASE
            AND issuer = :issuer AND :needs = 'patient' AND :patient_id != ''
            AND retracted IS NULL""",
        {**row, "needs": scope},
    )
    return Inputs(
        seg=folder.spooled(row["seg_series"], row["seg_uid"]),
        images=[SpooledImage(*image) for image in images],
        other_images=[SpooledImage(*image) for image in others],
        other_segs=[folder.spooled(*seg) for seg in segs],
        chart=chart_of(db, PatientKey(row["patient_id"], row["issuer"]), row["id"]),
        keepsakes=folder.keepsakes(row["id"]),
        is_purged=len(images) < row["purged_images"]
        or (scope != "series" and len(others) < row["purged_others"]),
    )


def fetch(db: sqlite3.Connection, case_id: int) -> sqlite3.Row | None:
    row: sqlite3.Row | None = db.execute("SELECT * FROM cases WHERE id = ?", [case_id]).fetchone()
    return row


def keep(folder: DataFolder, case_id: int, files: Files, instead_of: str | None = None) -> None:
    """Within a transaction, which shows that the case is still there. `instead_of` is a glob."""
    place = folder.keepsakes(case_id)
    for name, content in files.items():
        folder.write(place / name, content)
    for outdated in place.glob(instead_of) if instead_of else ():
        if outdated.name not in files:
            outdated.unlink()
