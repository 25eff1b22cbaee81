"""Spooled instances, and the case that each SEG opens."""

import hashlib
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from nacrad.files import write_atomically
from nacrad_service import outbox
from nacrad_service.data_folder import DataFolder
from nacrad_service.database import Database


@dataclass(frozen=True)
class Instance:
    uid: str
    series_uid: str
    frame_uid: str
    source_key: str | None  # of a SEG; None for an image


@dataclass(frozen=True)
class Case:
    id: int
    seg: Path
    source_key: str
    reason: str | None
    revision: int
    last_input: float
    due: float
    crashes: int
    result_uid: str | None


class Cases:
    def __init__(self, database: Database, folder: DataFolder, quiet_seconds: float) -> None:
        self._database, self._folder, self._quiet_seconds = database, folder, quiet_seconds

    def receive(self, instance: Instance, content: bytes) -> bool:
        """Returns once it is on disk: False if the same bytes were there already.

        Sending a SEG again has its case looked at again, which is how a user retries one.
        """
        digest = hashlib.sha256(content).hexdigest()
        path = self._folder.spooled(instance.series_uid, instance.uid)
        with self._database.transaction() as db:
            known = db.execute("SELECT sha256 FROM instances WHERE uid = ?", [instance.uid])
            is_new = known.fetchone() != (digest,) or not path.exists()
        if is_new:
            write_atomically(path, content)
        elif instance.source_key is None:
            return False
        now = time.time()
        row = vars(instance) | {"digest": digest, "now": now, "later": now + self._quiet_seconds}
        with self._database.transaction() as db:
            db.execute(
                """REPLACE INTO instances
                VALUES (:uid, :source_key IS NULL, :series_uid, :frame_uid, :digest, :now)""",
                row,
            )
            if instance.source_key is None:
                # A case that has its result is looked at again only when the sending has stopped.
                db.execute(
                    """UPDATE cases SET revision = revision + 1, last_input = :now, crashes = 0,
                        due = CASE WHEN state IN ('waiting', 'refused') THEN :now ELSE :later END
                    WHERE source_key IN (:series_uid, :frame_uid) AND source_key != ''""",
                    row,
                )
            else:
                db.execute(
                    """INSERT INTO cases (seg_uid, source_key, last_input, due)
                    VALUES (:uid, :source_key, :now, :now)
                    ON CONFLICT (seg_uid) DO UPDATE SET source_key = :source_key,
                        revision = revision + 1, last_input = :now, due = :now, crashes = 0""",
                    row,
                )
        return is_new

    def next(self) -> Case | None:
        """The case that is due first, which may be in the future."""
        with self._database.transaction() as db:
            row = db.execute(
                """SELECT id, series_uid, uid, source_key, reason, revision, last_input, due,
                    crashes, result_uid
                FROM cases JOIN instances ON uid = seg_uid
                WHERE due IS NOT NULL ORDER BY due LIMIT 1"""
            ).fetchone()
        return Case(row[0], self._folder.spooled(*row[1:3]), *row[3:]) if row else None

    def images(self, case: Case) -> list[tuple[Path, str]]:
        """Each image that could be its source, with a checksum."""
        with self._database.transaction() as db:
            rows = db.execute(
                """SELECT series_uid, uid, sha256 FROM instances
                WHERE (series_uid = :key OR frame_uid = :key) AND is_image AND :key != ''""",
                {"key": case.source_key},
            ).fetchall()
        return [(self._folder.spooled(series, uid), digest) for series, uid, digest in rows]

    def postpone(self, case: Case, due: float | None, reason: str | None) -> None:
        """Keeps the time that an arrival has set since the case was read."""
        with self._database.transaction() as db:
            db.execute(
                """UPDATE cases SET due = CASE revision WHEN ? THEN ? ELSE due END,
                    reason = CASE WHEN result_uid IS NULL THEN ? ELSE reason END
                WHERE id = ?""",
                [case.revision, due, reason, case.id],
            )

    def confirm(self, case: Case, destinations: Iterable[str]) -> None:
        """Its result stands, and goes to any destination that has been added since."""
        self.postpone(case, None, None)
        if case.result_uid:
            with self._database.transaction() as db:
                outbox.post(db, case.result_uid, destinations)

    def note_crash(self, case: Case, give_up: bool) -> None:
        with self._database.transaction() as db:
            db.execute(
                """UPDATE cases SET crashes = crashes + 1,
                    state = CASE WHEN :give_up THEN 'failed' ELSE state END,
                    due = CASE WHEN :give_up THEN NULL ELSE :now END
                WHERE id = :id AND revision = :revision""",
                {"give_up": give_up, "now": time.time(), "id": case.id, "revision": case.revision},
            )

    def conclude(
        self, case: Case, uid: str, state: str, codes: set[str], settled: bool, to: Iterable[str]
    ) -> bool:
        """Makes a stored result the current one and posts it, unless an arrival has outdated it."""
        with self._database.transaction() as db:
            changed = db.execute(
                """UPDATE cases SET state = :state, reason = :reason, result_uid = :uid,
                    crashes = 0, due = CASE revision WHEN :revision THEN NULL ELSE due END
                WHERE id = :id AND (:settled OR revision = :revision)""",
                {
                    "state": state,
                    "reason": " ".join(sorted(codes)),
                    "uid": uid,
                    "settled": settled,
                    "id": case.id,
                    "revision": case.revision,
                },
            ).rowcount
            if changed:
                row = uid, case.id, case.result_uid, time.time()
                db.execute("INSERT INTO results VALUES (?, ?, ?, ?)", row)
                outbox.post(db, uid, to)
        return bool(changed)

    def reopen(self, code: str) -> None:
        """The cases whose result gives this reason."""
        with self._database.transaction() as db:
            db.execute("UPDATE cases SET due = ? WHERE instr(reason, ?)", [time.time(), code])

    def count(self, state: str) -> int:
        with self._database.transaction() as db:
            return int(
                db.execute("SELECT count(*) FROM cases WHERE state = ?", [state]).fetchone()[0]
            )
