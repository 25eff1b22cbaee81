"""This module reads one case, with all that a worker needs of it."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from nacrad import Refusal
from nacrad_service.clinical.entries import Chart, PatientKey
from nacrad_service.store.cases.states import Renewal
from nacrad_service.store.clinical import chart_of
from nacrad_service.store.data_folder import DataFolder, Files
from nacrad_service.store.database import Database
from nacrad_service.store.models import ActiveModels, active
from nacrad_service.store.received import spool
from nacrad_service.store.received.spool import SpooledImage

LARGEST_NUMBER = 1 << 62  # SQLite takes no integer that is much larger.


@dataclass(frozen=True)
class Inputs:
    seg: Path
    images: Sequence[SpooledImage]  # that could be its source
    other_images: Sequence[SpooledImage]  # of its study or patient, for a model that needs them
    other_segs: Sequence[Path]
    chart: Chart
    retained_folder: Path
    is_purged: bool  # fewer images are here than its result was made from


@dataclass(frozen=True)
class Case:
    """This is a case as it stood when a worker took it."""

    id: int
    inputs: Inputs
    models: ActiveModels
    revision: int
    attempts: int
    last_input: float
    due: float
    low_priority: bool
    lacks: str | None
    crash_count: float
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
        models = active(db)
        return cls(
            inputs=inputs_of(database.folder, db, row, models.scope),
            models=models,
            attempts=row["looks"],
            low_priority=row["is_errand"],
            crash_count=row["strikes"],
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
        retained_folder=folder.retained(row["id"]),
        is_purged=len(images) < row["purged_images"]
        or (scope != "series" and len(others) < row["purged_others"]),
    )


def fetch(db: sqlite3.Connection, case_id: int) -> sqlite3.Row | None:
    row: sqlite3.Row | None = db.execute("SELECT * FROM cases WHERE id = ?", [case_id]).fetchone()
    return row


def existing(db: sqlite3.Connection, case_id: int) -> sqlite3.Row:
    """Fetch the case with a number that a user gave, or refuse that number."""
    if case_id > LARGEST_NUMBER or (row := fetch(db, case_id)) is None:
        raise Refusal("no-case", f"There is no case {case_id}.", "It may have been erased.")
    return row


def stored_sides(sides: frozenset[str]) -> str:
    return " ".join(sorted(sides))


def keep(folder: DataFolder, case_id: int, files: Files, instead_of: str | None = None) -> None:
    """Write retained files, and delete the others that match the glob `instead_of`.

    Call this within a transaction that has shown that the case is still there.
    """
    place = folder.retained(case_id)
    for name, content in files.items():
        folder.write(place / name, content)
    for outdated in place.glob(instead_of) if instead_of else ():
        if outdated.name not in files:
            outdated.unlink()
