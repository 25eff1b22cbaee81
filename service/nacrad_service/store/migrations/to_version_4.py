"""This step takes a data folder from format 3 to format 4. It moves and changes no file."""

from dataclasses import asdict

from nacrad_service.store.connection import Connection
from nacrad_service.store.data_folder import DataFolder
from nacrad_service.store.instance import noted_patient, subject_in
from nacrad_service.store.migrations import schema


def run(db: Connection, folder: DataFolder) -> None:
    old_tables = schema.set_aside(db)
    schema.run_script(db, "schema.sql")
    schema.run_script(db, "migrations/to_version_4.sql")
    for table in old_tables:
        db.execute(f"DROP TABLE {table}")
    _note_former_patients(db, folder)


def _note_former_patients(db: Connection, folder: DataFolder) -> None:
    """Find the files that name another patient than their series does, so that they can be erased.

    Only a segmentation that has been replaced, or that shares its series, needs to be read.
    """
    note = "INSERT OR IGNORE INTO series_patients VALUES (:series_uid, :patient_id, :issuer)"
    for row in db.execute(
        """SELECT series_uid, instances.uid, kind, header, patient_id, issuer
        FROM instances JOIN series ON series.uid = series_uid
        WHERE kind != 'segmentation' OR NOT EXISTS (SELECT 1 FROM cases
            WHERE seg_uid = instances.uid AND seg_series = series_uid
                AND cases.patient_id = series.patient_id)"""
    ):
        if row["kind"] != "segmentation":
            if (patient := noted_patient(row["header"])) not in (None, row["patient_id"]):
                db.execute(note, {**row, "patient_id": patient})
        elif subject := subject_in(folder.spooled(row["series_uid"], row["uid"])):
            values = {**row, **asdict(subject)}
            db.execute(note, values)
            db.execute(
                """UPDATE segmentations SET study_uid = :study_uid, patient_id = :patient_id,
                    issuer = :issuer, patient_name = :patient_name, accession = :accession
                WHERE uid = :uid AND series_uid = :series_uid""",
                values,
            )
