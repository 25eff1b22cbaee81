"""This module exports the site's cases as a table for `nacrad train`, under pseudonyms."""

import hmac
import itertools
import json
import math
from collections import Counter
from dataclasses import dataclass

from nacrad import Refusal
from nacrad.imaging.segmentations.lesion_rules import LesionCandidate, representative
from nacrad.imaging.segmentations.segments import Segment
from nacrad.tables import columns
from nacrad.tables.table import Row, to_csv
from nacrad_service.analysis.measure import CaseMeasurer
from nacrad_service.analysis.measurement import (
    CaseMeasurement,
    LesionMeasurement,
)
from nacrad_service.clinical.entries import Chart
from nacrad_service.clinical.selection import context_of, outcomes_of
from nacrad_service.operations.user_context import UserContext
from nacrad_service.store import service_state
from nacrad_service.store.cases import exports
from nacrad_service.store.cases.overview import CaseOverview
from nacrad_service.workers.case_files import measurement_of

_OLDEST = 90  # A greater age could name the patient.
_NO_TUMOUR = "It has no tumour, or none in that organ."
_UNMEASURED = "It has no tumour that could be measured."
_OUTRANKED = "The patient has an earlier scan, or a larger lesion."
_OUTRANKED_BY_UNUSABLE = "The patient's first scan cannot be used, or not its largest lesion."


@dataclass(frozen=True)
class Export:
    content: bytes
    patients: int
    left_out: Counter[str]  # cases, by the reason


@dataclass(frozen=True)
class _CaseLesion:
    candidate: (
        LesionCandidate | None
    )  # None if the case has no lesion that could stand for its patient
    row: Row | str  # or why there is none


def export(user: UserContext, measurer: CaseMeasurer, site: str | None) -> Export:
    """Make one row for each patient, from the lesion that stands for her."""
    with user.database.reading() as db:
        key, cases = service_state.read(db, "pseudonym_key"), exports.cases_with_results(db)
    rows: dict[int, Row] = {}
    left_out = Counter[str]()
    for patient, own in itertools.groupby(cases, lambda case: case.patient):
        lesions = {case.id: _lesion_of(user, case, measurer, site) for case in own}
        chosen = representative({n: e.candidate for n, e in lesions.items() if e.candidate})
        for number, lesion in lesions.items():
            if isinstance(lesion.row, str):
                left_out[lesion.row] += 1
            elif number == chosen:
                digest = hmac.digest(key, json.dumps(patient).encode(), "sha256")
                rows[number] = {columns.PATIENT: f"P{digest[:8].hex()}", **lesion.row}
            else:
                is_exported = chosen is not None and not isinstance(lesions[chosen].row, str)
                left_out[_OUTRANKED if is_exported else _OUTRANKED_BY_UNUSABLE] += 1
    if not rows:
        raise Refusal("no-case", "No case has a tumour to export.", "See `nacrad cases list`.")
    with user.database.transaction() as db:
        exports.note_exported(db, rows, user.actor)
    # The order of the pseudonyms tells nothing of the IDs, or of who came first.
    ordered = sorted(rows.values(), key=lambda row: str(row[columns.PATIENT]))
    header = columns.features_last(dict.fromkeys(itertools.chain(*ordered)))
    return Export(to_csv(ordered, header), len(rows), left_out)


def _lesion_of(
    user: UserContext, case: CaseOverview, measurer: CaseMeasurer, site: str | None
) -> _CaseLesion:
    if not case.patient_id:
        return _CaseLesion(None, "It names no patient.")
    unmeasured = LesionCandidate(None, scanned=case.study_date)
    try:
        has_roles = measurer.engine.parameters.roles
        inputs = exports.inputs(user.database, case.id, "patient" if has_roles else "series")
        measurement = measurement_of(inputs, measurer, user.database.folder)
    except Refusal as refusal:
        return _CaseLesion(unmeasured, refusal.cause)
    if measurement is None or not measurement.readings:
        return _CaseLesion(unmeasured, _UNMEASURED)
    if (lesion := measurement.chosen_lesion(measurer.labels, site)) is None:
        return _CaseLesion(None, _NO_TUMOUR)
    if (measured := lesion.measured) is None:
        return _CaseLesion(unmeasured, _UNMEASURED)
    chart = inputs.chart.with_sides(measurement.breast_sides(measurer.labels))
    row = _row(measurement, lesion.segment, measured, chart, user.settings.clinical_days)
    is_usable = not isinstance(row, str)
    return _CaseLesion(LesionCandidate(measured.volume, 0, measured.scanned, is_usable), row)


def _row(
    measurement: CaseMeasurement,
    segment: Segment,
    measured: LesionMeasurement,
    chart: Chart,
    clinical_days: float,
) -> Row | str:
    """The row has no labels, dates or UIDs, which could name the patient."""
    acquisition, where = measured.acquisition, (chart, segment.side, measured.scanned)
    context = context_of(*where, clinical_days)
    if not measured.features:
        return "Its images were purged, and its crop cannot give these features."
    if acquisition.lossy:
        return "Its images were compressed with loss."
    if context.is_treated:
        return "Its scan is not known to be from before treatment."
    row = columns.of_segment(segment, is_lesion=True) | columns.of_acquisition(acquisition)
    row |= columns.of_measurement(
        acquisition.orientation,
        acquisition.spacing,
        measured.volume,
        measurement.parameters,
        measured.features,
    )
    row |= {name: "" for name, value in measured.features.items() if not math.isfinite(value)}
    row["age"] = "" if acquisition.age is None else min(acquisition.age, _OLDEST)
    row |= {name: entry.value or "" for name, entry in context.used.items()}
    for name, entry in outcomes_of(*where).used.items():
        row[f"outcome_{name}" if name in row else name] = entry.value or ""
    return row
