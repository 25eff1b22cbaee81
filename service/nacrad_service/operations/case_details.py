"""This module describes one case in full: its results, its patient's entries and its history."""

from collections.abc import Sequence
from dataclasses import asdict

from nacrad_service.analysis.value_use import NOT_AN_INPUT, forms_of
from nacrad_service.clinical.entries import Chart, Entry
from nacrad_service.clinical.selection import OTHER_BREAST, context_of, outcomes_of
from nacrad_service.decisions.history import PastResult, Standing
from nacrad_service.operations.case_descriptions import audit_entry, clock, summary
from nacrad_service.operations.user_context import Json
from nacrad_service.results import record_wording
from nacrad_service.results.record import RecordedSegment, ResultRecord, parse_record
from nacrad_service.store import audit, clinical, models
from nacrad_service.store.cases import scores
from nacrad_service.store.cases.overview import CaseOverview
from nacrad_service.store.connection import Connection
from nacrad_service.store.data_folder import DataFolder
from nacrad_service.store.received import spool
from nacrad_service.store.results import ledger, outbox
from nacrad_service.store.results.files import sound_file

_SCORE_KEYS = "side", "probability", "variant", "code"
_OTHER_ISSUER = "the images name another issuer, or none"


def details(db: Connection, folder: DataFolder, case: CaseOverview, clinical_days: float) -> Json:
    results, brief = ledger.of_case(db, case.id), summary(db, case)
    records = {result.uid: record_of(folder, result) for result in results}
    record = records.get(case.result_uid or "")
    described = [
        _result(db, folder, case, result, records[result.uid], records) for result in results
    ]
    return brief | {
        "images": spool.count_images(db, case.source_key),
        "clinical": _entries(db, case, record, clinical_days, bool(brief["out_of_date"])),
        "scores": [
            {"model": model} | {key: getattr(score, key) for key in _SCORE_KEYS}
            for model, score in scores.of_case(db, case.id)
        ],
        "purged": not case.holds_images,
        "crops": [str(path) for path in sorted(folder.retained(case.id).glob("*-image.nrrd"))],
        "results": described,
        "history": _history(db, case.id, described),
    }


def record_of(folder: DataFolder, result: PastResult) -> ResultRecord | None:
    content = sound_file(folder, result, "record")
    return parse_record(content) if content else None


def _history(db: Connection, case_id: int, results: Sequence[Json]) -> list[Json]:
    """The audit trail holds no findings, so what each result changed is added to its entry here."""
    entries = list(map(audit_entry, audit.history_of(db, case_id)))
    outcomes = {result["outcome"] for result in results}
    made = [entry for entry in entries if entry["action"] in outcomes and entry["case_id"]]
    for entry, result in zip(reversed(made), reversed(results), strict=False):
        said = ", ".join(filter(None, [f"result #{result['number']}", entry["detail"]]))
        entry["detail"] = " ".join([f"{said}.", *result["changes"]])
    return entries


def _entries(
    db: Connection, case: CaseOverview, record: ResultRecord | None, days: float, is_pending: bool
) -> list[Json]:
    """Return each of the patient's entries, with the reason if this case does not use it."""
    chart = clinical.chart_of(db, case.patient)
    model = models.summary_of(db, record.model.checksum) if record and record.model else None
    reasons = [
        _reasons(chart, lesion, case.study_date, days, is_pending, model)
        for lesion in (record.lesions if record else ())
    ]

    def why_not(entry: Entry, issuer: str) -> str | None:
        if entry.withdrawn:
            return f"it was {entry.withdrawn}"
        if issuer != case.issuer:
            return _OTHER_ISSUER
        # An entry that one breast's lesion uses is used, and its own breast's reason says most.
        found = [reason.get(entry) for reason in reasons]
        return (
            min(filter(None, found), key=OTHER_BREAST.__eq__, default=None) if all(found) else None
        )

    return [
        ({} if issuer == case.issuer else {"issuer": issuer})
        | asdict(entry)
        | {"shown": entry.shown, "unused": why_not(entry, issuer)}
        for issuer, entries in clinical.entries_by_issuer(db, case.patient_id).items()
        for entry in entries
    ]


def _reasons(
    chart: Chart,
    lesion: RecordedSegment,
    study_date: str,
    days: float,
    is_pending: bool,
    model: Json | None,
) -> dict[Entry, str | None]:
    """Say why entries do not apply to the lesion, or why its result did not use those that do."""
    where = chart, lesion.side, study_date if lesion.scanned is None else lesion.scanned
    context, by_model = context_of(*where, days), {use.name: use.unused for use in lesion.values}

    def why_not(entry: Entry) -> str | None:
        is_as_scored = entry.value == lesion.clinical.get(entry.name)
        if is_as_scored and entry.name in by_model:
            return by_model[entry.name]
        if is_pending:
            return "the case has yet to be scored with it"
        if not (lesion.prediction and model):
            return "the case has no prediction"
        if not forms_of(entry.name) & _clinical_inputs(model):
            return NOT_AN_INPUT
        if is_as_scored and forms_of(entry.name) & lesion.prediction.clinical.keys():
            return None
        return "the result was made without it; a retry scores the case again"

    applying = {entry: why_not(entry) for entry in context.used.values()}
    return applying | context.unused | outcomes_of(*where).unused


def _clinical_inputs(model: Json) -> set[str]:
    """An earlier release's summary lists only the values that the model was offered."""
    offered = [variable["name"] for variable in model["clinical"]]
    return {name for each in model["variants"] for name in each.get("clinical_inputs", offered)}


def _result(
    db: Connection,
    folder: DataFolder,
    case: CaseOverview,
    result: PastResult,
    record: ResultRecord | None,
    records: dict[str, ResultRecord | None],
) -> Json:
    predictions = [
        {"side": lesion.side, "values": list(map(asdict, lesion.values))}
        | {key: value for key, value in asdict(found).items() if key != "clinical"}
        for lesion in (record.lesions if record else ())
        if (found := lesion.prediction)
    ]
    before = records.get(record.replaces or "") if record else None
    return {
        "uid": result.uid,
        "current": result.uid == case.result_uid,
        "replaced": result.standing == Standing.REPLACED,
        "number": result.number,
        "outcome": result.outcome,
        "model": result.model,
        "probability": predictions[0]["probability"] if predictions else None,
        "predictions": predictions,
        "codes": sorted(result.codes),
        "created": clock(result.made),
        "report": str(folder.result(result.uid, "report")),
        "findings": record_wording.findings(record) if record else [],
        "changes": record_wording.changes(before, record) if before and record else [],
        "deliveries": [
            asdict(delivery) | {"delivered": delivery.delivered and clock(delivery.delivered)}
            for delivery in outbox.deliveries_of(db, result.uid)
        ],
    }
