"""This module deletes what has outlived its period: images, unclaimed series, and whole cases."""

import time

from nacrad_service.settings.settings import Settings
from nacrad_service.store import audit
from nacrad_service.store.cases.case import Case, fetch, keep
from nacrad_service.store.cases.states import ENDED, State
from nacrad_service.store.data_folder import Files
from nacrad_service.store.database import Database
from nacrad_service.store.erasure import erase_case, sweep_series

DAY = 86_400
_BATCH = 20
# Nothing is to be done for it, and all its results have been delivered.
_AT_REST = f"""state IN ({", ".join(f"'{state}'" for state in ENDED)}) AND due IS NULL
    AND NOT EXISTS (SELECT 1 FROM results JOIN outbox ON outbox.result_uid = uid
        WHERE case_id = cases.id AND delivered IS NULL)"""
_ITS_CASES = """SELECT 1 FROM cases WHERE (source_key IN (series.uid, nullif(series.frame_uid, ''))
    OR (patient_id = series.patient_id COLLATE NOCASE
        AND (scope = 'patient' OR (scope = 'study' AND source_study = series.study_uid))))"""
_NEVER = -1.0


class Retention:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings

    def next_to_crop(self) -> Case | None:
        """Find a case whose images have expired. One that awaits a later scan keeps them longer."""
        settings = self._settings
        with self._database.reading() as db:
            row = db.execute(
                f"""SELECT * FROM cases INDEXED BY cases_by_idleness
                WHERE holds_images = 1 AND idle_since < ? AND {_AT_REST}
                    AND NOT (scope = 'patient' AND state = 'refused' AND idle_since > ?) LIMIT 1""",
                [_ago(settings.keep_images_days), _ago(settings.roles.days_between[1] + 30)],
            ).fetchone()
            return Case.of(self._database, db, row) if row else None

    def release_images(self, case: Case, crops: Files) -> None:
        """Store the case's crops, after which it no longer holds its images."""
        with self._database.transaction() as db:
            row = fetch(db, case.id)
            if row is None or (row["revision"], row["looks"]) != (case.revision, case.attempts):
                return
            keep(self._database.folder, case.id, crops, "*-*" if crops else None)
            counts = [len(case.inputs.images), len(case.inputs.other_images)]
            # Any image may cure a refusal; only as many as before can improve on a result.
            if row["state"] in (State.REFUSED, State.FAILED) and not case.retracted:
                counts = [int(bool(row["result_uid"])), 0]
            db.execute(
                """UPDATE cases SET holds_images = 0, strikes = 0, ask_due = NULL,
                    purged_images = max(purged_images, ?), purged_others = max(purged_others, ?)
                WHERE id = ?""",
                [*counts, case.id],
            )

    def count_crash(self, case: Case, weight: float) -> None:
        with self._database.transaction() as db:
            db.execute("UPDATE cases SET strikes = strikes + ? WHERE id = ?", [weight, case.id])

    def purge_series(self) -> int:
        """Purge some of the series that have expired, and return how many."""
        times = {
            "claimed": _ago(self._settings.keep_images_days),
            "unclaimed": _ago(self._settings.keep_unclaimed_days),
        }
        due = f"""SELECT * FROM series WHERE expires AND last_input < max(:claimed, :unclaimed)
            AND NOT EXISTS ({_ITS_CASES} AND +holds_images)
            AND last_input < iif(EXISTS ({_ITS_CASES}), :claimed, :unclaimed)"""
        with self._database.reading() as db:
            found = db.execute(f"{due} LIMIT {_BATCH}", times).fetchall()
        for series in found:
            # Rows go first: a crash must not leave an image that seems to be here and is not.
            with self._database.transaction() as db:
                if not db.execute(
                    f"{due} AND uid = :uid", times | {"uid": series["uid"]}
                ).fetchall():
                    continue
                db.execute(
                    "DELETE FROM instances WHERE series_uid = ? AND kind != 'segmentation'",
                    [series["uid"]],
                )
                subject = {key: series[key] for key in ("patient_id", "study_uid")}
                audit.note(db, audit.SERVICE, "purged", "images", **subject)
            with self._database.transaction() as db:
                sweep_series(db, self._database.folder, series["uid"])
                db.execute(
                    "UPDATE series SET expires = 0 WHERE uid = :uid AND last_input = :last_input",
                    {**series},
                )
        return len(found)

    def expire_cases(self) -> int:
        """Erase some expired cases, and audit entries and values as old. Return how many cases."""
        if (limit := _ago(self._settings.keep_results_days)) == _NEVER:
            return 0
        with self._database.transaction() as db:
            found = db.execute(
                f"""SELECT * FROM cases INDEXED BY cases_by_idleness
                WHERE holds_images = 0 AND idle_since < ? AND {_AT_REST} LIMIT {_BATCH}""",
                [limit],
            ).fetchall()
            for case in found:
                erase_case(db, self._database.folder, case["id"], audit.SERVICE, "expired")
            db.execute("DELETE FROM audit WHERE time < ?", [limit])
            if not found:
                db.execute(
                    """DELETE FROM clinical WHERE entered < date(?, 'unixepoch') AND NOT EXISTS (
                        SELECT 1 FROM cases
                        WHERE patient_id = clinical.patient_id COLLATE NOCASE)""",
                    [limit],
                )
        return len(found)


def _ago(days: float) -> float:
    return max(time.time() - days * DAY, _NEVER)
