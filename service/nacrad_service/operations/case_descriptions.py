"""This module describes a case for people: where it is, and what it waits for."""

from dataclasses import asdict
from datetime import datetime

from nacrad_service.decisions.states import State
from nacrad_service.operations.user_context import Json
from nacrad_service.store.audit import AuditEntry
from nacrad_service.store.cases import overview
from nacrad_service.store.cases.overview import CaseOverview
from nacrad_service.store.connection import Connection
from nacrad_service.store.received import spool
from nacrad_service.store.results import ledger, outbox


def clock(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(" ", "seconds")


def audit_entry(entry: AuditEntry) -> Json:
    return asdict(entry) | {"time": clock(entry.time)}


def unclaimed_series(db: Connection, key: str) -> list[Json]:
    return [
        {"uid": series.uid, "received": clock(series.received), "images": series.images}
        for series in overview.unclaimed_series(db, key)
    ]


def summary(db: Connection, case: CaseOverview) -> Json:
    copied = "id", "state", "accession", "patient_id", "issuer", "patient_name", "study_date"
    result = ledger.fetch(db, case.result_uid)
    return {
        "codes": sorted(result.codes) if result else [],
        **{name: getattr(case, name) for name in (*copied, "study_uid", "result_uid")},
        "segmentation_uid": case.seg_uid,
        "received": clock(case.created),
        "waiting_for": _waiting_for(db, case),
    }


def _waiting_for(db: Connection, case: CaseOverview) -> list[str]:
    found, now = [], db.now
    if case.state == State.WAITING:
        if case.lacks:
            held = spool.count_images(db, case.source_key)
            count = f"{held} of {case.expected}" if case.expected else held
            found.append(f"Images ({count} are here). {case.lacks}")
        if case.due is not None and case.due <= now:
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
