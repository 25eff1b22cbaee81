"""This module marks all cases anew with what they lack, after an upgrade or a changed setting."""

from nacrad_service.clinical.entries import PatientKey
from nacrad_service.store import clinical, service_state
from nacrad_service.store.database import Database
from nacrad_service.store.derived import gaps


def follow_setting(database: Database, clinical_days: float) -> None:
    """The service calls this at its start, so that the marks follow the setting it scores by."""
    with database.transaction() as db:
        if gaps.marked_days(db) != clinical_days:
            service_state.write(db, "clinical_days", clinical_days)
            for patient in db.execute("SELECT DISTINCT patient_id, issuer FROM cases").fetchall():
                clinical.refresh(db, PatientKey(*patient))


def complete(database: Database, clinical_days: float) -> None:
    """Mark the cases of an upgraded folder in which the service has not yet started."""
    with database.reading() as db:
        is_marked = gaps.marked_days(db) is not None
    if not is_marked:
        follow_setting(database, clinical_days)
