"""A segmentation opens a new case, or joins the case of a segmentation that it corrects.

A correction has the same patient, images and labels, and either names the other as its source or
shares its series. Which of the two stands never depends on the order of their arrival.
"""

import sqlite3

from nacrad import Refusal
from nacrad_service.store import audit
from nacrad_service.store.instance import Instance

# Writers of segmentations often leave the issuer out.
_ISSUER = """coalesce(nullif(:issuer, ''), (
    SELECT max(issuer) FROM series WHERE (uid = :source_key OR frame_uid = :source_key)
        AND :source_key != '' AND +patient_id = :patient_id), {otherwise})"""


def check_uid_is_free(db: sqlite3.Connection, values: dict[str, object]) -> None:
    """Refuse a UID that another study's segmentation has, which this one would displace."""
    taken = db.execute(
        """SELECT 1 FROM segmentations JOIN cases ON id = case_id
        WHERE uid = :uid AND study_uid != :study_uid AND source_key NOT IN (:source_key, '')""",
        values,
    )
    if taken.fetchall():
        raise Refusal(
            "repeated-uid",
            "A segmentation of another study has the same SOP Instance UID.",
            "Export it with a UID of its own.",
        )


def open_case(db: sqlite3.Connection, instance: Instance, values: dict[str, object]) -> None:
    """Sending a case's segmentation again has the case looked at again."""
    case_id = _case_of(db, instance)
    if case_id is None:
        case_id = db.execute(
            f"""INSERT INTO cases (seg_uid, seg_series, source_key, source_is_series, source_study,
                study_uid, patient_id, issuer, patient_name, accession, study_date, created,
                last_input, idle_since)
            VALUES (:uid, :series_uid, :source_key, :source_is_series, :source_study, :study_uid,
                :patient_id, {_ISSUER.format(otherwise="''")}, :patient_name, :accession,
                :study_date, :now, :now, :now)""",
            values,
        ).lastrowid
    values = values | {"case_id": case_id}
    db.execute(
        """REPLACE INTO segmentations
        VALUES (:uid, :case_id, :series_uid, :correction_key, :made, :derived_from)""",
        values,
    )
    stands = _standing(db, values) == instance.uid
    if stands:
        db.execute(
            f"""UPDATE cases SET seg_uid = :uid, seg_series = :series_uid, source_key = :source_key,
                source_is_series = :source_is_series, source_study = :source_study,
                study_uid = :study_uid, patient_id = :patient_id, patient_name = :patient_name,
                issuer = {_ISSUER.format(otherwise="iif(patient_id = :patient_id, issuer, '')")},
                accession = :accession, study_date = :study_date, revision = revision + 1,
                last_input = :now, due = :now, is_errand = 0, idle_since = :now, strikes = 0,
                holds_images = 1, asks = 0, expected = NULL, growing = 0,
                rewritten = rewritten OR :changed OR seg_uid != :uid OR seg_series != :series_uid,
                retracted = iif(seg_uid = :uid, retracted, NULL)
            WHERE id = :case_id""",
            values,
        )
    what = "segmentation" if stands else "segmentation, which a later one corrects"
    audit.note_case(db, str(values["sender"]), "sent", case_id or 0, what)


def _case_of(db: sqlite3.Connection, instance: Instance) -> int | None:
    source = instance.source
    rows = db.execute(
        """SELECT * FROM segmentations WHERE uid = :uid OR kin = :correction_key
        ORDER BY uid != :uid, case_id""",
        {"uid": instance.uid, "correction_key": source.correction_key},
    )
    for row in rows.fetchall():
        if instance.uid == row["uid"] or (
            source.source_key
            and (
                instance.series_uid == row["series_uid"]
                or row["uid"] in source.derived_from.split()
                or instance.uid in row["derived_from"].split()
            )
        ):
            return int(row["case_id"])
    return None


def _standing(db: sqlite3.Connection, values: dict[str, object]) -> str:
    """Return the case's latest segmentation among those from which no other is derived."""
    rows = db.execute("SELECT * FROM segmentations WHERE case_id = :case_id", values).fetchall()
    corrected = {uid for row in rows for uid in row["derived_from"].split() if uid != row["uid"]}
    return str(max(rows, key=lambda r: (r["uid"] not in corrected, r["made"], r["uid"]))["uid"])
