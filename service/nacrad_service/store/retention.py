"""What has outlived its period: a case's images, a series that no case holds, and a whole case."""

import time

from nacrad.files import write_atomically
from nacrad_service.settings import Settings
from nacrad_service.store import audit, cases
from nacrad_service.store.cases import Case
from nacrad_service.store.database import Database
from nacrad_service.store.erasure import erase_case, sweep_series
from nacrad_service.store.states import ENDED, State

DAY = 86_400
_BATCH = 20
# Nothing is to be done for it, and all its results have been delivered.
_AT_REST = f"""state IN ({", ".join(f"'{state}'" for state in ENDED)}) AND due IS NULL
    AND NOT EXISTS (SELECT 1 FROM results JOIN outbox ON outbox.result_uid = uid
        WHERE case_id = cases.id AND delivered IS NULL)"""
_ITS_CASES = "SELECT 1 FROM cases WHERE source_key IN (series.uid, nullif(series.frame_uid, ''))"


class Retention:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings

    def next_to_crop(self) -> Case | None:
        """A case whose images have had their time."""
        with self._database.reading() as db:
            row = db.execute(
                f"""SELECT * FROM cases INDEXED BY cases_by_idleness
                WHERE holds_images = 1 AND idle_since < ? AND {_AT_REST} LIMIT 1""",
                [time.time() - self._settings.keep_images_days * DAY],
            ).fetchone()
            return Case.of(self._database, db, row) if row else None

    def let_go(self, case: Case, crops: dict[str, bytes]) -> None:
        """Stores its crops, after which it no longer holds its images."""
        with self._database.transaction() as db:
            row = cases.fetch(db, case.id)
            if row is None or row["revision"] != case.revision or row["state"] not in ENDED:
                return
            place = self._database.folder.crops(case.id)
            for name, content in crops.items():
                write_atomically(place / name, content)
            if not case.is_purged:
                for outdated in set(place.glob("*")) - {place / name for name in crops}:
                    outdated.unlink()
            # Any image may cure a refusal; only as many as before can improve on a result.
            enough = {State.FAILED: 0, State.REFUSED: 1}.get(row["state"], len(case.images))
            db.execute(
                """UPDATE cases SET holds_images = 0, strikes = 0, ask_due = NULL,
                    purged_images = max(purged_images, ?) WHERE id = ?""",
                [enough if row["result_uid"] else 0, case.id],
            )

    def strike(self, case: Case, strikes: float) -> None:
        with self._database.transaction() as db:
            db.execute("UPDATE cases SET strikes = strikes + ? WHERE id = ?", [strikes, case.id])

    def purge_series(self) -> int:
        """Some of those that are due; returns how many."""
        now, settings = time.time(), self._settings
        times = {
            "claimed": now - settings.keep_images_days * DAY,
            "unclaimed": now - settings.keep_unclaimed_days * DAY,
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
        """Some of those that are due, and audit entries as old; returns how many."""
        if self._settings.keep_results_days is None:
            return 0
        limit = time.time() - self._settings.keep_results_days * DAY
        with self._database.transaction() as db:
            found = db.execute(
                f"""SELECT * FROM cases INDEXED BY cases_by_idleness
                WHERE holds_images = 0 AND idle_since < ? AND {_AT_REST} LIMIT {_BATCH}""",
                [limit],
            ).fetchall()
            for case in found:
                erase_case(db, self._database.folder, case, audit.SERVICE, "expired")
            db.execute("DELETE FROM audit WHERE time < ?", [limit])
        return len(found)
