"""Where a case is and what it is waiting for, in terms for people."""

import json
import sqlite3
import time
from datetime import datetime
from typing import Any

from nacrad_service.store import spool
from nacrad_service.store.data_folder import DataFolder, record_path, result_path
from nacrad_service.store.states import State

_BY_SUBJECT = (
    "accession = :key COLLATE NOCASE OR patient_id = :key COLLATE NOCASE OR study_uid = :key"
)


def clock(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(" ", "seconds")


def search(
    db: sqlite3.Connection, key: str | None, state: str | None, limit: int
) -> list[sqlite3.Row]:
    """The newest first."""
    key = key and key.strip()
    conditions = ["+state = :state" if key else "state = :state"] * bool(state)
    if key is not None:
        by_uid = "seg_uid = :key OR source_key = :key OR seg_series = :key"
        conditions.append(f"({_BY_SUBJECT} OR {by_uid} OR id = :number) AND :key != ''")
    is_number = key and key.isascii() and key.isdecimal() and len(key) < 18 and key[0] != "0"
    return db.execute(
        f"""SELECT * FROM cases WHERE {" AND ".join(conditions) or 1}
        ORDER BY {"+id" if key else "id"} DESC LIMIT :limit""",
        {"key": key, "state": state, "limit": limit, "number": key if is_number else None},
    ).fetchall()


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
    return {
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


def details(db: sqlite3.Connection, folder: DataFolder, case: sqlite3.Row) -> dict[str, Any]:
    results = db.execute("SELECT * FROM results WHERE case_id = ? ORDER BY created", [case["id"]])
    history = db.execute(
        """SELECT * FROM audit WHERE case_id = :id
            OR (patient_id = :patient_id AND study_uid = :source_study AND +case_id IS NULL)
        ORDER BY id""",
        {**case},
    )
    return summary(db, case) | {
        "images": spool.count_images(db, case["source_key"]),
        "purged": not case["holds_images"],
        "crops": [str(path) for path in sorted(folder.crops(case["id"]).glob("*-image.nrrd"))],
        "results": [_result(db, folder, row, case["result_uid"]) for row in results.fetchall()],
        "history": [entry(row) for row in history],
    }


def entry(row: sqlite3.Row) -> dict[str, Any]:
    """Of the audit trail."""
    return {**row, "time": clock(row["time"])}


def _result(
    db: sqlite3.Connection, folder: DataFolder, row: sqlite3.Row, current: str | None
) -> dict[str, Any]:
    path = record_path(folder.results, row["uid"])
    letters = db.execute("SELECT * FROM outbox WHERE result_uid = ?", [row["uid"]])
    return {
        "uid": row["uid"],
        "current": row["uid"] == current,
        "outcome": row["outcome"],
        "codes": row["codes"].split(),
        "created": clock(row["created"]),
        "report": str(result_path(folder.results, row["uid"], "report")),
        "findings": _findings(json.loads(path.read_bytes())) if path.exists() else [],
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
        lines.append(f"Segment {segment['number']}: {text}")
    return lines
