"""This module finds cases, and reads what users are shown of them."""

import re
from dataclasses import dataclass
from typing import Any

from nacrad_service.clinical.entries import PatientKey
from nacrad_service.decisions.states import State
from nacrad_service.store.cases.case import existing
from nacrad_service.store.connection import LARGEST_NUMBER, Connection, value_of
from nacrad_service.store.received import segmentations
from nacrad_service.store.results.outbox import IS_WAITING

_BY_SUBJECT = (
    "accession = :key COLLATE NOCASE OR patient_id = :key COLLATE NOCASE OR study_uid = :key"
)
_LOOSELY = (
    r"patient_name LIKE :part ESCAPE '\'",
    r"patient_id LIKE :start ESCAPE '\'",
    r"accession LIKE :start ESCAPE '\'",
)


@dataclass(frozen=True)
class CaseOverview:
    """schema.sql explains each field."""

    id: int
    state: str
    accession: str
    patient_id: str
    issuer: str
    patient_name: str
    study_date: str
    study_uid: str
    seg_uid: str
    source_key: str
    created: float
    result_uid: str | None
    retracted: str | None
    holds_images: bool
    lacks: str | None
    due: float | None
    expected: int | None
    ask_due: float | None
    ask_problem: str | None

    @property
    def patient(self) -> PatientKey:
        return PatientKey(self.patient_id, self.issuer)


@dataclass(frozen=True)
class UnclaimedSeries:
    uid: str
    received: float
    images: int


def of_case(db: Connection, case_id: int) -> CaseOverview:
    return value_of(CaseOverview, existing(db, case_id))


def search(
    db: Connection,
    key: str | None,
    state: str | None = None,
    limit: int = LARGEST_NUMBER,
    before: int | None = None,
    loosely: bool = False,
) -> list[CaseOverview]:
    """Return the newest first. `loosely` also takes part of a name, and the start of an ID."""
    values: dict[str, object] = {"state": state, "limit": limit, "before": before or LARGEST_NUMBER}
    conditions = ["case_id < :before"]
    if state:
        conditions.append("state = :state")
    if key is not None:
        key = key.strip()
        is_number = key.isascii() and key.isdecimal() and len(key) < 18 and key[0] != "0"
        pattern = re.sub(r"([\\%_])", r"\\\1", key)
        words = re.sub(r"[\s,^]+", "%", pattern)
        values |= {"key": key, "number": key if is_number else None}
        values |= {"start": f"{pattern}%", "part": f"%{words}%"}
        by_uid = """source_key = :key OR seg_series = :key
            OR id = (SELECT case_id FROM segmentations WHERE uid = :key)"""
        ways = [f"{_BY_SUBJECT} OR {by_uid} OR id = :number"]
        if loosely:
            ways += _LOOSELY
        found = " UNION ALL ".join(f"SELECT id FROM cases WHERE {way}" for way in ways)
        conditions.append(f"case_id IN ({found}) AND :key != ''")
    query = f"""SELECT * FROM whole_cases WHERE id IN (SELECT case_id FROM schedules
        WHERE {" AND ".join(conditions)} ORDER BY case_id DESC LIMIT :limit) ORDER BY id DESC"""
    return [value_of(CaseOverview, row) for row in db.execute(query, values)]


def unclaimed_series(db: Connection, key: str) -> list[UnclaimedSeries]:
    """Return the series that fit the key, and for which no segmentation has come."""
    rows = db.execute(
        f"""SELECT uid, received, (SELECT count(*) FROM instances
            WHERE series_uid = series.uid AND kind = 'image') AS images
        FROM series WHERE ({_BY_SUBJECT} OR uid = :key) AND :key != '' AND images AND NOT EXISTS (
            SELECT 1 FROM cases WHERE source_key IN (series.uid, nullif(series.frame_uid, '')))""",
        {"key": key.strip()},
    )
    return [value_of(UnclaimedSeries, row) for row in rows]


def totals(db: Connection, destinations: list[str]) -> dict[str, Any]:
    """Count the cases in each state, those that wait for a worker, and the undelivered files."""
    now = db.now
    states = dict(db.execute("SELECT state, count(*) FROM schedules GROUP BY state").fetchall())
    queued, first_due = db.execute(
        """SELECT count(*), min(max(due, last_input)) FROM schedules
        WHERE low_priority IN (0, 1) AND due <= ? AND +state != 'analysing'""",
        [now],
    ).fetchone()
    queued += len(segmentations.ungrouped(db))
    pending = db.execute(
        f"""SELECT destination, count(*), min(queued) FROM outbox INDEXED BY outbox_owed
        WHERE {IS_WAITING} GROUP BY destination"""
    )
    outboxes = dict.fromkeys(destinations, (0, now)) | {to: rest for to, *rest in pending}
    return {
        "cases": {state.value: states.get(state, 0) for state in State},
        "queue": {"cases": queued, "seconds": now - (first_due or now)},
        "outboxes": [
            {"destination": destination, "files": files, "seconds": now - oldest}
            for destination, (files, oldest) in outboxes.items()
        ],
    }
