"""How a model fares at this site: against outcomes, against the live model, and over time."""

import json
import sqlite3
from collections import Counter, defaultdict
from datetime import datetime
from typing import Any

import numpy as np

from nacrad.auc import auc_with_interval
from nacrad.clinical import canonical_class
from nacrad_service.clinical.entries import Chart, Entry, PatientKey
from nacrad_service.clinical.selection import outcomes_of
from nacrad_service.store import models
from nacrad_service.store.clinical import ENTRY_COLUMNS

Figures = dict[str, Any]
DRIFT_CASES = 200
LATEST = 2000  # cases or patients, where an answer must be quick
_FEWEST_IN_CLASS = 5
_BINS = (0.2, 0.4, 0.6, 0.8)


def of_model(db: sqlite3.Connection, model: Figures, limit: int = -1) -> Figures:
    live = models.lineup(db).live
    compared = live and live != model["checksum"]
    return {
        "outcomes": against_outcomes(db, model, limit),
        "against_live": against_live(db, model, models.summary_of(db, live), limit)
        if live and compared
        else None,
        "drift": drift(db, model),
    }


def drift(db: sqlite3.Connection, model: Figures) -> Figures:
    """Of the newest cases. A shift is in standard deviations of the training patients."""
    rows = db.execute(
        "SELECT * FROM scores WHERE model = ? ORDER BY case_id DESC LIMIT ?",
        [model["checksum"], DRIFT_CASES],
    ).fetchall()
    rates = {variant["name"]: variant["base_rate"] for variant in model["variants"]}
    scored, shifts = [row for row in rows if row["probability"] is not None], defaultdict(list)
    for row in rows:
        for name, shift in json.loads(row["shifts"]).items():
            shifts[name].append(shift)
    return {
        "cases": len(rows),
        "scored": len(scored),
        "withheld": dict(Counter(row["code"] for row in rows if row["code"]).most_common()),
        "mean_probability": _mean([row["probability"] for row in scored]),
        "base_rate": _mean([rates[row["variant"]] for row in scored]),
        "shifts": {name: float(np.median(values)) for name, values in shifts.items()},
    }


def against_live(db: sqlite3.Connection, model: Figures, live: Figures, limit: int = -1) -> Figures:
    rows = db.execute(
        """SELECT own.probability, live.probability, own.positive = live.positive
        FROM scores AS own JOIN scores AS live USING (case_id)
        WHERE own.model = ? AND live.model = ? ORDER BY own.case_id DESC LIMIT ?""",
        [model["checksum"], live["checksum"], limit],
    ).fetchall()
    own, theirs, agree = np.array([tuple(row) for row in rows], float).reshape(-1, 3).T
    both = ~np.isnan(own + theirs)
    varies = both.sum() > 2 and own[both].std() > 0 and theirs[both].std() > 0
    keys = "endpoint", "label", "positive_class"
    return {
        "live": models.title(live),
        "same_endpoint": all(str(model[k]).casefold() == str(live[k]).casefold() for k in keys),
        "cases": len(rows),
        "both": int(both.sum()),
        "only_this": int((~np.isnan(own) & ~both).sum()),
        "only_live": int((~np.isnan(theirs) & ~both).sum()),
        "same_class": _mean(agree[both]),
        "mean_difference": _mean((own - theirs)[both]),
        "mean_distance": _mean(np.abs(own - theirs)[both]),
        "correlation": float(np.corrcoef(own[both], theirs[both])[0, 1]) if varies else None,
        "pairs": np.column_stack([theirs, own])[both][:DRIFT_CASES].tolist(),
    }


def against_outcomes(db: sqlite3.Connection, model: Figures, limit: int = -1) -> Figures:
    """Each patient counts once, with the largest lesion of the earliest scan.

    Patients who were exported before the model was made may have trained it, and count apart.
    """
    label = model["label"].strip().casefold()
    classes = {
        canonical_class(value): side == "positive"
        for side in ("negative", "positive")
        for value in (model[f"{side}_class"], *model[f"{side}_class"].split(" or "))
    }
    made = datetime.fromisoformat(model["created"]).timestamp() + 1  # It is cut to seconds.
    newest = """SELECT DISTINCT patient_id, issuer FROM (SELECT patient_id, issuer FROM clinical
        WHERE kind = 'outcome' AND name = :label ORDER BY id DESC LIMIT :limit)"""
    values = {"label": label, "limit": limit, "model": model["checksum"], "made": made}
    entries: dict[PatientKey, list[Entry]] = defaultdict(list)
    for row in db.execute(
        f"""SELECT patient_id, issuer, {ENTRY_COLUMNS} FROM ({newest}) CROSS JOIN clinical
        USING (patient_id, issuer) WHERE +name = :label OR side IS NOT NULL ORDER BY id""",
        values,
    ):
        entries[PatientKey(*row[:2])].append(Entry(*row[2:]))
    chosen, seen, charts = {}, set(), dict[PatientKey, Chart]()
    for row in db.execute(
        f"""SELECT known.*, scores.*, sides, study_date, retracted, exported < :made AS seen
        FROM ({newest}) AS known
        CROSS JOIN cases ON cases.patient_id = known.patient_id COLLATE NOCASE
            AND cases.patient_id = known.patient_id AND cases.issuer = known.issuer
        LEFT JOIN scores ON model = :model AND case_id = id
            AND ifnull(code, '') NOT IN ('other-organ', 'not-a-lesion')
        ORDER BY ifnull(nullif(scanned, ''), study_date) DESC, size, id""",
        values,
    ):
        patient = PatientKey(*row[:2])
        if row["seen"]:
            seen.add(patient)
        if row["retracted"] is None:
            chart = charts.get(patient) or Chart(entries[patient], last_scan=row["study_date"])
            charts[patient] = chart.with_sides(row["sides"].split())
        if row["model"]:
            chosen[patient] = row
    groups: dict[bool, list[tuple[float, bool]]] = {False: [], True: []}
    other_values = 0
    for patient, row in chosen.items():
        found = outcomes_of(charts[patient], row["side"], row["scanned"]).used.get(label)
        # A later scan is no stand-in for the first: it may show the response itself.
        if found and row["probability"] is not None:
            if found.value in classes:
                groups[patient in seen].append((row["probability"], classes[found.value]))
            else:
                other_values += 1
    return {
        "label": label,
        "unseen": _figures(groups[False]),
        "exported": _figures(groups[True]),
        "other_values": other_values,
    }


def _figures(pairs: list[tuple[float, bool]]) -> Figures:
    probabilities, truth = np.array(pairs, float).reshape(-1, 2).T
    positives, bins = int(truth.sum()), np.digitize(probabilities, _BINS)
    enough = min(positives, len(truth) - positives) >= _FEWEST_IN_CLASS
    return {
        "patients": len(truth),
        "positives": positives,
        "auc": auc_with_interval(truth, probabilities) if enough else None,
        "brier": _mean((probabilities - truth) ** 2),
        "predicted": _mean(probabilities),
        "observed": _mean(truth),
        "calibration": [
            {
                "patients": int((bins == number).sum()),
                "predicted": _mean(probabilities[bins == number]),
                "observed": _mean(truth[bins == number]),
            }
            for number in np.unique(bins)
        ],
    }


def _mean(values: Any) -> float | None:
    return float(np.mean(values)) if len(values) else None
