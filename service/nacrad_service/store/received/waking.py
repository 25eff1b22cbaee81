"""An object that arrives is an event for each case that may need it."""

from nacrad_service.decisions import holding
from nacrad_service.decisions.schedule import ImageArrived
from nacrad_service.decisions.subject import Subject
from nacrad_service.store import progress
from nacrad_service.store.connection import Connection
from nacrad_service.store.instance import Instance


def wake_for_image(db: Connection, image: Instance, overwrites: bool, quiet_seconds: float) -> bool:
    """Return whether a case is due because of it."""
    cases = cases_on(db, image.series_uid, image.frame_uid) | _with_wider_scope(db, image.subject)
    return _wake(db, cases, ImageArrived(overwrites, quiet_seconds))


def wake_neighbours(db: Connection, case_id: int, subject: Subject, quiet_seconds: float) -> None:
    """A model that compares two studies needs the other one's segmentation too."""
    _wake(db, _with_wider_scope(db, subject) - {case_id}, ImageArrived(True, quiet_seconds))


def cases_on(db: Connection, series_uid: str, frame_uid: str) -> set[int]:
    """Return the cases whose segmentations may have been drawn on this series."""
    rows = db.execute(
        "SELECT id FROM cases WHERE source_key IN (?, ?) AND source_key != ''",
        [series_uid, frame_uid],
    )
    return {number for (number,) in rows}


def _with_wider_scope(db: Connection, subject: Subject) -> set[int]:
    rows = db.execute(
        """SELECT id FROM cases CROSS JOIN schedules ON case_id = id
        WHERE patient_id = :patient_id COLLATE NOCASE AND :patient_id != ''
            AND (scope = 'patient' OR (scope = 'study' AND source_study = :study_uid))""",
        vars(subject),
    )
    return {number for (number,) in rows}


def _wake(db: Connection, cases: set[int], event: ImageArrived) -> bool:
    is_due = False
    for case_id in cases:
        due = progress.apply(db, case_id, event).due
        progress.change_hold(db, case_id, holding.with_input)
        is_due |= due is not None and due <= db.now
    return is_due
