"""The site's cases as a table for `nacrad train`, under pseudonyms."""

import hmac
import itertools
import json
import math
import sqlite3
import time
from collections import Counter
from dataclasses import dataclass

from nacrad import Refusal
from nacrad.features.parameters import names
from nacrad.imaging.segmentations.segments import may_lie_in
from nacrad.tables import columns
from nacrad.tables.table import to_csv
from nacrad_service.analysis import eligibility
from nacrad_service.analysis.measure import CaseMeasurer
from nacrad_service.analysis.measurement import LesionMeasurement, SegmentMeasurement
from nacrad_service.clinical.selection import context_of, outcomes_of
from nacrad_service.settings.settings import Settings
from nacrad_service.store import audit, models
from nacrad_service.store.cases.case import inputs_of
from nacrad_service.store.database import Database
from nacrad_service.workers.tasks import measurement_of

Row = dict[str, str | float]
_NO_TUMOUR = "no-tumour"


@dataclass(frozen=True)
class Export:
    content: bytes
    patients: int
    left_out: Counter[str]  # cases, by the reason


def export(
    database: Database, measurer: CaseMeasurer, settings: Settings, site: str | None, actor: str
) -> Export:
    """One row for each patient: the largest tumour of her earliest scan before treatment."""
    with database.reading() as db:
        key = models.setting(db, "pseudonym_key")
        found = db.execute(
            """SELECT * FROM cases WHERE retracted IS NULL AND result_uid IS NOT NULL
            ORDER BY patient_id, issuer, id"""
        ).fetchall()
    rows, used, left_out = [], [], Counter[str]()
    for patient, own in itertools.groupby(found, lambda case: (case["patient_id"], case["issuer"])):
        candidates, unusable = [], []
        for case in own:
            try:
                candidates.append((*_row(database, case, measurer, settings, site), case["id"]))
            except Refusal as refusal:
                left_out[refusal.cause] += 1
                unusable += [case["study_date"]] * (refusal.code != _NO_TUMOUR)
        # A later scan is no stand-in for the first: it may show the response itself.
        if candidates and any(day < min(rank for rank, *_ in candidates)[0] for day in unusable):
            left_out["The patient's first scan cannot be used."] += len(candidates)
        elif candidates:
            _, row, case_id = min(candidates, key=lambda found: (found[0], -found[2]))
            digest = hmac.digest(key, json.dumps(patient).encode(), "sha256")
            rows.append(row | {columns.PATIENT: f"P{digest[:8].hex()}"})
            used.append(case_id)
            left_out["The patient has an earlier scan, or a larger lesion."] += len(candidates) - 1
    if not rows:
        raise Refusal("no-case", "No case has a tumour to export.", "See `nacrad cases list`.")
    # In the order of the pseudonyms, which tells nothing of the IDs or of who came first.
    rows.sort(key=lambda row: str(row[columns.PATIENT]))
    header = sorted(dict.fromkeys(itertools.chain(*rows)), key=lambda name: bool(names.parse(name)))
    with database.transaction() as db:
        for case_id in used:
            db.execute(
                "UPDATE cases SET exported = ifnull(exported, ?) WHERE id = ?",
                [time.time(), case_id],
            )
            audit.note_case(db, actor, "exported", case_id)
    return Export(to_csv(rows, header), len(rows), +left_out)


def _row(
    database: Database,
    case: sqlite3.Row,
    measurer: CaseMeasurer,
    settings: Settings,
    site: str | None,
) -> tuple[tuple[str, float], Row]:
    """With what it is ranked by."""
    if not case["patient_id"]:
        raise _left_out("It names no patient.")
    with database.reading() as db:
        scope = "patient" if measurer.engine.parameters.roles else "series"
        inputs = inputs_of(database.folder, db, case, scope)
    measurement = measurement_of(inputs, measurer, database.folder)
    lesions = [
        reading
        for reading in (measurement.readings if measurement else ())
        if eligibility.is_lesion(reading.segment, settings)
        if not site or may_lie_in(site, reading.segment.site)
    ]
    reading = max(lesions, key=lambda reading: reading.size, default=None)
    if measurement and measurement.readings and not lesions:
        raise Refusal(_NO_TUMOUR, "It has no tumour, or none in that organ.", "")
    if measurement is None or reading is None or (measured := reading.measured) is None:
        raise _left_out("It has no tumour that could be measured.")
    if not measured.features:
        raise _left_out("Its images were purged, and its crop cannot give these features.")
    if measured.acquisition.lossy:
        raise _left_out("Its images were compressed with loss.")
    chart = inputs.chart.with_sides(lesion.segment.side for lesion in lesions)
    where = chart, reading.segment.side, measured.scanned
    context = context_of(*where, settings.clinical_days)
    if context.is_treated:
        raise _left_out("Its scan is not known to be from before treatment.")
    row = _description(reading, measured) | {columns.PARAMETERS: json.dumps(measurement.parameters)}
    row |= {name: entry.value or "" for name, entry in context.used.items()}
    for name, entry in outcomes_of(*where).used.items():
        row[f"outcome_{name}" if name in row else name] = entry.value or ""
    row |= {
        name: value if math.isfinite(value) else "" for name, value in measured.features.items()
    }
    return (measured.scanned, -measured.volume), row


def _description(reading: SegmentMeasurement, measured: LesionMeasurement) -> Row:
    """Without labels, dates and UIDs, which could name the patient."""
    acquisition = measured.acquisition
    return {
        columns.PATIENT: "",
        columns.IS_TUMOUR: "yes",
        columns.SITE: reading.segment.site or "",
        columns.MODALITY: acquisition.modality,
        columns.MANUFACTURER: acquisition.manufacturer,
        columns.CONTRAST: acquisition.contrast,
        columns.KERNEL: acquisition.kernel,
        columns.ORIENTATION: acquisition.orientation,
        **{
            name: round(mm, 6)
            for name, mm in zip(columns.SPACING, acquisition.spacing, strict=True)
        },
        "age": "" if acquisition.age is None else min(acquisition.age, 90),
    }


def _left_out(why: str) -> Refusal:
    return Refusal("not-exported", why, "")
