"""This module describes a case for people: where it is, what it waits for, and what it found."""

from dataclasses import asdict
from datetime import datetime

from nacrad_service.clinical.entries import Entry
from nacrad_service.clinical.selection import context_of, outcomes_of
from nacrad_service.decisions.history import PastResult
from nacrad_service.decisions.states import Change, State
from nacrad_service.operations.user_context import Json
from nacrad_service.results.record import ResultRecord, parse_record
from nacrad_service.store import audit, clinical
from nacrad_service.store.audit import AuditEntry
from nacrad_service.store.cases import scores, search
from nacrad_service.store.cases.overview import CaseOverview
from nacrad_service.store.connection import Connection
from nacrad_service.store.data_folder import DataFolder
from nacrad_service.store.received import segmentations, spool
from nacrad_service.store.results import ledger, outbox
from nacrad_service.store.results.files import sound_file

_SCORE_KEYS = "side", "probability", "variant", "code"
_OUT_OF_DATE = {
    Change.IMAGES: "Images have arrived since this result was made.",
    Change.OUTLINE: "An outline has arrived since this result was made.",
    Change.VALUES: "The clinical values that apply may have changed since this result was made.",
    Change.RETRACTION: "The case has been retracted, or its retraction has been undone.",
    Change.OTHER: "This result is being made again.",
}


def clock(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(" ", "seconds")


def audit_entry(entry: AuditEntry) -> Json:
    return asdict(entry) | {"time": clock(entry.time)}


def unclaimed_series(series: search.UnclaimedSeries) -> Json:
    return asdict(series) | {"received": clock(series.received)}


def summary(db: Connection, case: CaseOverview) -> Json:
    copied = "id", "state", "accession", "patient_id", "issuer", "patient_name", "study_date"
    result = ledger.fetch(db, case.result_uid)
    return {
        "codes": sorted(result.codes) if result else [],
        **{name: getattr(case, name) for name in (*copied, "study_uid", "result_uid")},
        "segmentation_uid": case.seg_uid,
        "received": clock(case.created),
        "waiting_for": _waiting_for(db, case),
        "shown_state": case.shown_state.value,
        "sides": ((case.retracted and case.last_sides) or case.sides).split(),
        "retracted": case.retracted,
        "out_of_date": _out_of_date(db, case),
        "reason": case.reason,
        "withheld": bool(case.is_withheld) and case.retracted is None,
        "lacks_receptors": bool(case.lacks_receptors),
        "lacks_outcome": bool(case.lacks_outcome),
    }


def _out_of_date(db: Connection, case: CaseOverview) -> str | None:
    if case.result_uid is None:
        return None
    if case.outdated_by:
        return _OUT_OF_DATE[case.outdated_by]
    is_doubted = segmentations.may_be_corrected(db, case.seg_uid)
    return _OUT_OF_DATE[Change.OUTLINE] if is_doubted else None


def details(db: Connection, folder: DataFolder, case: CaseOverview, clinical_days: float) -> Json:
    results = ledger.of_case(db, case.id)
    records = {result.uid: _record_of(folder, result) for result in results}
    return summary(db, case) | {
        "images": spool.count_images(db, case.source_key),
        "retracted": case.retracted,
        "clinical": _clinical(db, case, records.get(case.result_uid or ""), clinical_days),
        "scores": [
            {"model": model} | {key: getattr(score, key) for key in _SCORE_KEYS}
            for model, score in scores.of_case(db, case.id)
        ],
        "purged": not case.holds_images,
        "crops": [str(path) for path in sorted(folder.retained(case.id).glob("*-image.nrrd"))],
        "results": [_result(db, folder, case, result, records[result.uid]) for result in results],
        "history": list(map(audit_entry, audit.history_of(db, case.id))),
    }


def _record_of(folder: DataFolder, result: PastResult) -> ResultRecord | None:
    content = sound_file(folder, result, "record")
    return parse_record(content) if content else None


def _waiting_for(db: Connection, case: CaseOverview) -> list[str]:
    found, now = [], db.now
    if case.state == State.WAITING and case.lacks:
        held = spool.count_images(db, case.source_key)
        count = f"{held} of {case.expected}" if case.expected else held
        found.append(f"Images ({count} are here). {case.lacks}")
    if case.state != State.ANALYSING and case.due is not None and case.due <= now:
        found.append("A worker.")
    elif case.state == State.FAILED:
        found.append("A retry: its analysis kept failing.")
    if case.ask_problem and case.ask_due:
        found.append(f"The PACS, to fetch its images: {case.ask_problem}.")
    for pending in outbox.pending_of(db, case.id):
        problem = f": {pending.problem}" if pending.problem else ""
        again = (
            f"; next attempt at {clock(pending.due + db.wall_offset)}" if pending.due > now else ""
        )
        found.append(f"Delivery to {pending.destination}{problem}{again}.")
    return found


def _clinical(
    db: Connection, case: CaseOverview, record: ResultRecord | None, days: float
) -> list[Json]:
    """Return each of the patient's entries, with the reason if it does not apply to this case."""
    chart, reasons = clinical.chart_of(db, case.patient), list[dict[Entry, str]]()
    for lesion in record.lesions if record else ():
        where = chart, lesion.side, case.study_date if lesion.scanned is None else lesion.scanned
        reasons.append(context_of(*where, days).unused | outcomes_of(*where).unused)
    # An entry that applies to one breast's lesion is used.
    unused = {e: why for e, why in (reasons or [{}])[0].items() if all(e in r for r in reasons)}
    own = [asdict(entry) | {"unused": unused.get(entry)} for entry in chart.entries]
    return own + [
        {"issuer": issuer, **asdict(entry), "unused": "the images name another issuer, or none"}
        for issuer, entries in clinical.entries_by_issuer(db, case.patient_id).items()
        if issuer != case.issuer
        for entry in entries
    ]


def _result(
    db: Connection,
    folder: DataFolder,
    case: CaseOverview,
    result: PastResult,
    record: ResultRecord | None,
) -> Json:
    predictions = [
        {"side": lesion.side, "probability": found.probability, "range": found.range}
        for lesion in (record.lesions if record else ())
        if (found := lesion.prediction)
    ]
    return {
        "uid": result.uid,
        "current": result.uid == case.result_uid,
        "number": result.number,
        "outcome": result.outcome,
        "model": result.model,
        "probability": predictions[0]["probability"] if predictions else None,
        "predictions": predictions,
        "codes": sorted(result.codes),
        "created": clock(result.made),
        "report": str(folder.result(result.uid, "report")),
        "findings": _findings(record) if record else [],
        "deliveries": [
            asdict(delivery) | {"delivered": delivery.delivered and clock(delivery.delivered)}
            for delivery in outbox.deliveries_of(db, result.uid)
        ],
    }


def _findings(record: ResultRecord) -> list[str]:
    lines = [str(record.refusal)] if record.refusal else []
    demo = "DEMO, trained on phantoms: " if record.demo else ""
    for segment in record.segments:
        if (prediction := segment.prediction) and record.model:
            span = " (range {:.3f} to {:.3f})".format(*prediction.range) if prediction.range else ""
            model = f"{record.model.name}, version {record.model.version}"
            text = f"{demo}probability {prediction.probability:.3f} by {model}{span}."
        else:
            text = str(segment.reason)
        side = f", {segment.side}" if segment.side else ""
        remarks = " ".join([text, *segment.caveats, *segment.notes])
        lines.append(f"Segment {segment.number} ({segment.label}){side}: {remarks}")
    return lines
