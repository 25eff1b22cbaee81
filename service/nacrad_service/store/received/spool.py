"""The spool stores each received object as a file and a row, and wakes the cases that need it."""

import filecmp
import sqlite3
import time
from pathlib import Path
from typing import NamedTuple

from nacrad.files import make_folder, sync_folder
from nacrad_service.store import audit
from nacrad_service.store.database import Database
from nacrad_service.store.instance import Instance
from nacrad_service.store.received.segmentations import check_uid_is_free, open_case

# A series that one sender goes on sending is one entry in the audit trail.
_SAME_TRANSFER_SECONDS = 60


class SpooledImage(NamedTuple):
    series_uid: str
    uid: str
    header: str | None


class Spool:
    def __init__(self, database: Database, quiet_seconds: float) -> None:
        self._database, self._quiet_seconds = database, quiet_seconds

    def receive(self, instance: Instance, file: Path, sender: str) -> tuple[bool, bool]:
        """Take a synced file, and return once its name and its row are on disk too.

        The two results say whether it is new, and whether a case is due because of it.
        """
        path = self._database.folder.spooled(instance.series_uid, instance.uid)
        values = (
            vars(instance) | vars(instance.subject) | vars(instance.source) | {"sender": sender}
        )
        if not path.parent.is_dir():
            # The row comes before the folder, or a crash could leave files that nothing erases.
            with self._database.transaction() as db:
                db.execute(f"{_NEW_SERIES} ON CONFLICT DO NOTHING", values | {"now": time.time()})
        with self._database.transaction() as db:
            if instance.kind == "segmentation":
                check_uid_is_free(db, values)
            values["now"] = now = time.time()
            values["later"] = now + self._quiet_seconds
            known = db.execute(
                "SELECT * FROM instances WHERE series_uid = :series_uid AND uid = :uid", values
            ).fetchone()
            if is_kept := instance.kind != "scout":
                # After a crash, the file can be newer than its row.
                is_noted = known and path.exists() and known["modified"] == path.stat().st_mtime_ns
                is_new = not (is_noted and filecmp.cmp(path, file, shallow=False))
            else:
                is_new = not known or known["header"] != instance.header
            values["changed"] = is_new and known is not None
            _note_series(db, instance, values)
            if is_new:
                make_folder(path.parent)
                values["modified"] = file.replace(path).stat().st_mtime_ns if is_kept else None
                db.execute(
                    "REPLACE INTO instances VALUES (:series_uid, :uid, :kind, :modified, :header)",
                    values,
                )
            if instance.kind == "segmentation":
                open_case(db, instance, values)
            is_due = (is_new and _wake_cases(db, values)) or instance.kind == "segmentation"
        if is_kept:
            sync_folder(path.parent)
        return is_new, is_due


_NEW_SERIES = """INSERT INTO series (uid, study_uid, patient_id, issuer, accession, last_input)
    VALUES (:series_uid, :study_uid, :patient_id, :issuer, :accession, :now)"""


def _note_series(db: sqlite3.Connection, instance: Instance, values: dict[str, object]) -> None:
    before = db.execute(
        """SELECT sender = :sender AND patient_id = :patient_id AND last_input > :now - :same
        FROM series WHERE uid = :series_uid""",
        values | {"same": _SAME_TRANSFER_SECONDS},
    ).fetchone()
    if not before:
        db.execute(_NEW_SERIES, values)
    db.execute(
        """UPDATE series SET study_uid = :study_uid, patient_id = :patient_id, issuer = :issuer,
            accession = :accession, last_input = :now, sender = :sender,
            frame_uid = iif(:kind = 'image', :frame_uid, frame_uid),
            expires = :kind != 'segmentation' OR EXISTS (
                SELECT 1 FROM instances WHERE series_uid = :series_uid AND kind != 'segmentation')
        WHERE uid = :series_uid""",
        values,
    )
    if instance.kind != "segmentation" and not (before and before[0]):
        subject = instance.subject
        sender = str(values["sender"])
        audit.note(
            db, sender, "sent", "images", patient_id=subject.patient_id, study_uid=subject.study_uid
        )


def _wake_cases(db: sqlite3.Connection, values: dict[str, object]) -> bool:
    """A case is looked at when enough has come to matter, or else when the sending has stopped."""
    woken = db.execute(
        """UPDATE cases SET revision = revision + 1, last_input = :now, idle_since = :now,
            strikes = 0, holds_images = 1, rewritten = rewritten OR :changed, is_errand = 0,
            issuer = iif(issuer = '' AND patient_id = :patient_id AND :kind = 'image'
                AND source_key IN (:series_uid, :frame_uid), :issuer, issuer),
            due = CASE WHEN due <= :now THEN due
                WHEN revision + 1 >= wake_revision THEN :now ELSE :later END
        WHERE (source_key IN (:series_uid, :frame_uid) AND source_key != '' AND :source_key = '')
            OR (patient_id = :patient_id COLLATE NOCASE AND :patient_id != '' AND seg_uid != :uid
                AND (scope = 'patient' OR (scope = 'study' AND source_study = :study_uid)))
        RETURNING due <= :now""",
        values,
    )
    return any(due for (due,) in woken.fetchall())


def images_of(db: sqlite3.Connection, source_key: str, columns: str) -> sqlite3.Cursor:
    """Select these columns of each image or scout that could be a segmentation's source."""
    return db.execute(
        f"""SELECT {columns} FROM instances WHERE kind != 'segmentation' AND series_uid IN (
            SELECT uid FROM series WHERE (uid = :key OR frame_uid = :key) AND :key != '')""",
        {"key": source_key},
    )


def count_images(db: sqlite3.Connection, source_key: str) -> int:
    return int(images_of(db, source_key, "count(*)").fetchone()[0])


def other_images(db: sqlite3.Connection, case: sqlite3.Row, scope: str) -> list[sqlite3.Row]:
    """Return the images of the case's study or patient, except those that could be its source."""
    if scope == "series":
        return []
    return db.execute(
        """SELECT series_uid, instances.uid, header FROM series
        JOIN instances ON series_uid = series.uid AND kind != 'segmentation'
        WHERE patient_id = :patient_id COLLATE NOCASE AND patient_id = :patient_id
            AND issuer = :issuer AND :source_key NOT IN (series.uid, frame_uid)
            AND (study_uid = :source_study OR (:needs = 'patient' AND :patient_id != ''))""",
        {**case, "needs": scope},
    ).fetchall()
