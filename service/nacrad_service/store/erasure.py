"""This module deletes files together with their rows. Repeating a deletion finishes it."""

import shutil
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass

from nacrad import Refusal
from nacrad_service.store import audit
from nacrad_service.store.data_folder import DataFolder
from nacrad_service.store.database import Database


@dataclass(frozen=True)
class Holdings:
    """These are the things that are kept of one patient."""

    patient_id: str
    cases: list[int]
    series: list[str]
    former_results: list[str]  # of cases that were since corrected to another patient
    issuers: list[str]  # under which it has clinical values
    has_namesake: bool  # another issuer has a patient with this ID

    @classmethod
    def of(cls, db: sqlite3.Connection, patient_id: str, issuer: str | None) -> "Holdings":
        # The first comparison finds the rows by their index; the second is exact.
        where = "WHERE patient_id = :id COLLATE NOCASE AND patient_id = :id"
        cases, series = (
            db.execute(f"SELECT * FROM {table} {where}", {"id": patient_id}).fetchall()
            for table in ("cases", "series")
        )
        stated = db.execute(
            "SELECT DISTINCT issuer FROM clinical WHERE patient_id = ?", [patient_id]
        )
        of_values = {name for (name,) in stated}
        issuers = {row["issuer"] for row in cases + series} | of_values
        if issuer is None and len(issuers - {""}) > 1:
            raise Refusal(
                "ambiguous-patient",
                f"Several issuers use this patient ID: {sorted(issuers - {''})}.",
                "Name one with --issuer.",
            )
        former = db.execute(
            """SELECT uid FROM results JOIN cases ON id = case_id
            WHERE results.patient_id = :id AND cases.patient_id != :id""",
            {"id": patient_id},
        )
        studies = {row["study_uid"] for row in cases + series if row["issuer"] == issuer}
        # Without another issuer, whatever names none is this patient's too.
        is_alone = issuer is None or issuers - {""} == {issuer}

        def is_theirs(row: sqlite3.Row) -> bool:
            unnamed = not row["issuer"] and row["study_uid"] in studies
            return is_alone or row["issuer"] == issuer or unnamed

        return cls(
            patient_id,
            [row["id"] for row in cases if is_theirs(row)],
            [row["uid"] for row in series if is_theirs(row)],
            [uid for (uid,) in former if is_alone],
            [name for name in of_values if is_alone or name == issuer],
            has_namesake=not is_alone,
        )

    def __bool__(self) -> bool:
        return bool(self.cases or self.series or self.former_results or self.issuers)


def erase_patient(database: Database, patient_id: str, issuer: str | None, actor: str) -> Holdings:
    """Erase a patient. The audit trail keeps what happened, but no longer to whom."""
    folder = database.folder
    with database.transaction() as db:
        held = Holdings.of(db, patient_id, issuer)
        for uid in held.series:
            db.execute(
                """UPDATE audit SET patient_id = NULL, study_uid = NULL WHERE patient_id = ?
                    AND study_uid = (SELECT study_uid FROM series WHERE uid = ?)""",
                [patient_id, uid],
            )
        for case_id in held.cases:
            erase_case(db, folder, case_id, actor, "erased")
        for uid in held.series:
            db.execute("DELETE FROM instances WHERE series_uid = ?", [uid])
            sweep_series(db, folder, uid)
        _erase_results(db, folder, held.former_results)
        for name in held.issuers:
            db.execute(
                "DELETE FROM clinical WHERE patient_id = ? AND issuer = ?", [patient_id, name]
            )
        if not held.has_namesake:
            db.execute(
                "UPDATE audit SET patient_id = NULL, study_uid = NULL WHERE patient_id = ?",
                [patient_id],
            )
        if held:
            detail = f"a patient's {len(held.cases)} cases and {len(held.series)} series"
            audit.note(db, actor, "erased", detail)
    if not database.scrub():
        raise Refusal(
            "data-busy", "The database's log still holds erased rows.", "Run the command again."
        )
    return held


def erase_case(
    db: sqlite3.Connection, folder: DataFolder, case_id: int, actor: str, action: str
) -> None:
    results = db.execute(
        """SELECT staged_uid FROM cases WHERE id = :id AND staged_uid IS NOT NULL
        UNION SELECT uid FROM results WHERE case_id = :id""",
        {"id": case_id},
    )
    _erase_results(db, folder, [uid for (uid,) in results.fetchall()])
    if (retained := folder.retained(case_id)).exists():
        shutil.rmtree(retained)
    segs = db.execute("SELECT series_uid, uid FROM segmentations WHERE case_id = ?", [case_id])
    for series_uid, uid in segs.fetchall():
        db.execute("DELETE FROM instances WHERE series_uid = ? AND uid = ?", [series_uid, uid])
        sweep_series(db, folder, series_uid)
    db.execute("DELETE FROM cases WHERE id = ?", [case_id])
    db.execute("UPDATE audit SET patient_id = NULL, study_uid = NULL WHERE case_id = ?", [case_id])
    audit.note(db, actor, action, case_id=case_id)


def _erase_results(db: sqlite3.Connection, folder: DataFolder, uids: Iterable[str]) -> None:
    for uid in uids:
        folder.delete_result(uid)
        db.execute(
            """UPDATE cases SET result_uid = NULL, purged_images = 0 WHERE result_uid = :uid
                AND id = (SELECT case_id FROM results WHERE uid = :uid)""",
            {"uid": uid},
        )
        db.execute("DELETE FROM results WHERE uid = ?", [uid])


def sweep_series(db: sqlite3.Connection, folder: DataFolder, series_uid: str) -> None:
    """Delete the series' files that have no row, and then the series if nothing is left."""
    rows = db.execute("SELECT uid FROM instances WHERE series_uid = ?", [series_uid])
    kept, place = {f"{uid}.dcm" for (uid,) in rows}, folder.series(series_uid)
    for path in place.iterdir() if place.exists() else ():
        if path.name not in kept:
            path.unlink()
    if not kept:
        if place.exists():
            place.rmdir()
        db.execute("DELETE FROM series WHERE uid = ?", [series_uid])
