"""Where a case is and what it is waiting for, in terms for people."""

import json
import re
import sqlite3
import time
from datetime import datetime
from typing import Any

from nacrad_service.clinical.entries import PatientKey
from nacrad_service.clinical.selection import context_of, outcomes_of
from nacrad_service.store import audit
from nacrad_service.store.cases.states import State
from nacrad_service.store.clinical import ENTRY_COLUMNS, chart_of
from nacrad_service.store.data_folder import DataFolder, record_path, result_path
from nacrad_service.store.received import spool

_BY_SUBJECT = (
    "accession = :key COLLATE NOCASE OR patient_id = :key COLLATE NOCASE OR study_uid = :key"
)
_LOOSELY = (
    r"patient_name LIKE :part ESCAPE '\'",
    r"patient_id LIKE :start ESCAPE '\'",
    r"accession LIKE :start ESCAPE '\'",
)


def clock(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(" ", "seconds")


def search(
    db: sqlite3.Connection,
    key: str | None,
    state: str | None,
    limit: int,
    before: int | None = None,
    loosely: bool = False,
) -> list[sqlite3.Row]:
    """The newest first. `loosely` also takes part of a name, and the start of an ID."""
    values: dict[str, object] = {"state": state, "limit": limit, "before": before or 1 << 62}
    conditions = ["id < :before", *["state = :state"] * bool(state)]
    if key is not None:
        key = key.strip()
        is_number = key.isascii() and key.isdecimal() and len(key) < 18 and key[0] != "0"
        pattern = re.sub(r"([\\%_])", r"\\\1", key)
        words = re.sub(r"[\s,^]+", "%", pattern)
        values |= {"key": key, "number": key if is_number else None}
        values |= {"start": f"{pattern}%", "part": f"%{words}%"}
        by_uid = "seg_uid = :key OR source_key = :key OR seg_series = :key"
        ways = [f"{_BY_SUBJECT} OR {by_uid} OR id = :number", *_LOOSELY * loosely]
        found = " UNION ALL ".join(f"SELECT id FROM cases WHERE {way}" for way in ways)
        conditions.append(f"id IN ({found}) AND :key != ''")
    query = f"SELECT * FROM cases WHERE {' AND '.join(conditions)} ORDER BY id DESC LIMIT :limit"
    return db.execute(query, values).fetchall()


def totals(db: sqlite3.Connection, destinations: list[str]) -> dict[str, Any]:
    now = time.time()
    states = dict(db.execute("SELECT state, count(*) FROM cases GROUP BY state").fetchall())
    queued, first_due = db.execute(
        """SELECT count(*), min(max(due, last_input)) FROM cases
        WHERE is_errand IN (0, 1) AND due <= ? AND +state != 'analysing'""",
        [now],
    ).fetchone()
    letters = db.execute(
        """SELECT destination, count(*), min(created) FROM outbox INDEXED BY outbox_pending
        JOIN results ON uid = result_uid WHERE delivered IS NULL GROUP BY destination"""
    )
    outboxes = dict.fromkeys(destinations, (0, now)) | {to: rest for to, *rest in letters}
    return {
        "cases": {state.value: states.get(state, 0) for state in State},
        "queue": {"cases": queued, "seconds": now - (first_due or now)},
        "outboxes": [
            {"destination": destination, "files": files, "seconds": now - oldest}
            for destination, (files, oldest) in outboxes.items()
        ],
    }


def unclaimed_series(db: sqlite3.Connection, key: str) -> list[dict[str, Any]]:
    rows = db.execute(
        f"""SELECT uid, last_input, (SELECT count(*) FROM instances
            WHERE series_uid = series.uid AND kind = 'image') AS images
        FROM series WHERE ({_BY_SUBJECT} OR uid = :key) AND :key != '' AND images AND NOT EXISTS (
            SELECT 1 FROM cases WHERE source_key IN (series.uid, nullif(series.frame_uid, '')))""",
        {"key": key.strip()},
    )
    return [{"uid": uid, "received": clock(last), "images": count} for uid, last, count in rows]


def summary(db: sqlite3.Connection, case: sqlite3.Row) -> dict[str, Any]:
    copied = "id", "state", "accession", "patient_id", "issuer", "patient_name", "study_date"
    codes = db.execute("SELECT codes FROM results WHERE uid = ?", [case["result_uid"]]).fetchone()
    return {
        "codes": codes[0].split() if codes else [],
        **{name: case[name] for name in (*copied, "study_uid", "result_uid")},
        "segmentation_uid": case["seg_uid"],
        "received": clock(case["created"]),
        "waiting_for": _waiting_for(db, case),
    }


def _waiting_for(db: sqlite3.Connection, case: sqlite3.Row) -> list[str]:
    found, now = [], time.time()
    if case["state"] == State.WAITING:
        if case["lacks"]:
            counts = spool.count_images(db, case["source_key"]), case["expected"]
            here = "{} of {} are here" if counts[1] else "{} are here"
            found.append(f"Images ({here.format(*counts)}). {case['lacks']}")
        if case["due"] is not None and case["due"] <= now:
            found.append("A worker.")
    elif case["state"] == State.FAILED:
        found.append("A retry: its analysis kept failing.")
    if case["ask_problem"] and case["ask_due"]:
        found.append(f"The PACS, to fetch its images: {case['ask_problem']}.")
    for destination, problem, due in db.execute(
        """SELECT destination, max(problem), min(due) FROM results JOIN outbox ON uid = result_uid
        WHERE case_id = ? AND +delivered IS NULL GROUP BY destination""",
        [case["id"]],
    ):
        again = f"; next attempt at {clock(due)}" if due > now else ""
        found.append(f"Delivery to {destination}{f': {problem}' if problem else ''}{again}.")
    return found


def details(
    db: sqlite3.Connection, folder: DataFolder, case: sqlite3.Row, clinical_days: float
) -> dict[str, Any]:
    results = db.execute("SELECT * FROM results WHERE case_id = ? ORDER BY created", [case["id"]])
    history = db.execute(
        """SELECT * FROM audit WHERE case_id = :id
            OR (patient_id = :patient_id AND +case_id IS NULL
                AND (study_uid = :source_study OR action = 'entered'))
        ORDER BY id""",
        {**case},
    )
    return summary(db, case) | {
        "images": spool.count_images(db, case["source_key"]),
        "retracted": case["retracted"],
        "clinical": _clinical(db, folder, case, clinical_days),
        "scores": [
            {**row}
            for row in db.execute(
                "SELECT model, probability, variant, code FROM scores WHERE case_id = :id", {**case}
            )
        ],
        "purged": not case["holds_images"],
        "crops": [str(path) for path in sorted(folder.keepsakes(case["id"]).glob("*-image.nrrd"))],
        "results": [_result(db, folder, row, case["result_uid"]) for row in results.fetchall()],
        "history": [entry(row) for row in history],
    }


def _clinical(
    db: sqlite3.Connection, folder: DataFolder, case: sqlite3.Row, days: float
) -> list[dict[str, Any]]:
    """Each of the patient's entries, with the reason if it does not apply to this case."""
    chart = chart_of(db, PatientKey(case["patient_id"], case["issuer"]))
    record = _record(folder, case["result_uid"]) if chart.entries and case["result_uid"] else None
    lesions = [found for found in (record or {}).get("segments", ()) if found["features"]]
    lesion: dict[str, Any] = max(
        lesions, key=lambda s: (bool(s["prediction"]), s["measurements"]["volume_mm3"]), default={}
    )
    where = chart, lesion.get("side"), lesion.get("scanned", case["study_date"])
    unused = context_of(*where, days).unused | outcomes_of(*where).unused if lesion else {}
    foreign = db.execute(
        f"SELECT issuer, {ENTRY_COLUMNS} FROM clinical WHERE patient_id = ? AND issuer != ?",
        [case["patient_id"], case["issuer"]],
    )
    return [vars(entry) | {"unused": unused.get(entry)} for entry in chart.entries] + [
        {**row, "unused": "the images name another issuer, or none"} for row in foreign
    ]


def note_listing(db: sqlite3.Connection, actor: str, found: list[dict[str, Any]]) -> None:
    patients = {case["patient_id"] for case in found}
    only = patients.pop() if len(patients) == 1 else None
    audit.note(db, actor, "listed", f"{len(found)} cases", patient_id=only)


def _record(folder: DataFolder, uid: str) -> dict[str, Any] | None:
    path = record_path(folder.results, uid)
    return json.loads(path.read_bytes()) if path.exists() else None


def entry(row: sqlite3.Row) -> dict[str, Any]:
    """Of the audit trail."""
    return {**row, "time": clock(row["time"])}


def _result(
    db: sqlite3.Connection, folder: DataFolder, row: sqlite3.Row, current: str | None
) -> dict[str, Any]:
    record = _record(folder, row["uid"])
    predictions = [segment["prediction"] for segment in record["segments"]] if record else []
    letters = db.execute("SELECT * FROM outbox WHERE result_uid = ?", [row["uid"]])
    return {
        "uid": row["uid"],
        "current": row["uid"] == current,
        "outcome": row["outcome"],
        "model": row["model"],
        "probability": next((p["probability"] for p in predictions if p), None),
        "codes": row["codes"].split(),
        "created": clock(row["created"]),
        "report": str(result_path(folder.results, row["uid"], "report")),
        "findings": _findings(record) if record else [],
        "deliveries": [
            {name: letter[name] for name in ("form", "destination", "problem")}
            | {"delivered": letter["delivered"] and clock(letter["delivered"])}
            for letter in letters
        ],
    }


def _findings(record: dict[str, Any]) -> list[str]:
    def said(reason: dict[str, str]) -> str:
        return "{cause} {remedy} [{code}]".format(**reason)

    lines = [said(record["refusal"])] if record["refusal"] else []
    for segment in record["segments"]:
        if prediction := segment["prediction"]:
            model = "{name}, version {version}".format(**record["model"])
            demo = "DEMO, trained on phantoms: " * record["demo"]
            text = f"{demo}probability {prediction['probability']:.3f} by {model}."
        else:
            text = said(segment["reason"])
        lines.append(f"Segment {segment['number']} ({segment['label']}): {text}")
    return lines
