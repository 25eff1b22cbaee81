"""This module marks the cases that lack receptors or an outcome, by the rules of clinical/."""

import json

from nacrad_service.clinical.entries import Chart, PatientKey
from nacrad_service.clinical.selection import Context, context_of, outcomes_of
from nacrad_service.store import service_state
from nacrad_service.store.connection import Connection


def marked_days(db: Connection) -> float | None:
    """Return the `clinical_days` of the marks. A new or upgraded folder has no marks yet."""
    days: float | None = service_state.read(db, "clinical_days")
    return days


def mark(db: Connection, patient: PatientKey, chart: Chart) -> None:
    """Mark her cases. One lacks what any of its lesions lacks, unless it is retracted."""
    if (days := marked_days(db)) is None:
        return
    for case_id, lesions, retracted in db.execute(
        """SELECT id, lesions, retracted FROM cases
        CROSS JOIN conclusions ON conclusions.case_id = id JOIN segmentations ON uid = cases.seg_uid
        WHERE cases.patient_id = :id COLLATE NOCASE AND cases.patient_id = :id
            AND cases.issuer = :issuer""",
        patient._asdict(),
    ).fetchall():
        found = json.loads(lesions) if retracted is None else []
        own = chart.with_sides(side for side, _ in found if side)
        receptors = (_has_receptors(context_of(own, side, day, days)) for side, day in found)
        outcomes = (outcomes_of(own, side, day).used for side, day in found)
        db.execute(
            """UPDATE conclusions SET lacks_receptors = :receptors, lacks_outcome = :outcome
            WHERE case_id = :id AND (lacks_receptors, lacks_outcome) != (:receptors, :outcome)""",
            {"id": case_id, "receptors": not all(receptors), "outcome": not all(outcomes)},
        )


def _has_receptors(context: Context) -> bool:
    known = context.used.keys()
    return "her2" in known and ("hr" in known or known >= {"er", "pr"})
