"""This module copies from a case's record what the list of cases shows and filters by."""

import json
from contextlib import suppress

from nacrad_service.results.record import ResultRecord, parse_record
from nacrad_service.store.connection import Connection


def note(db: Connection, case_id: int, content: bytes | None) -> None:
    """Note the lesions of the case's result, and why it has no prediction or lacks one."""
    outcome, sides, study_date = db.execute(
        """SELECT outcome, sides, study_date FROM conclusions JOIN results ON uid = result_uid
        WHERE conclusions.case_id = ?""",
        [case_id],
    ).fetchone()
    if record := _parsed(content):
        lesions = [(s.side, study_date if s.scanned is None else s.scanned) for s in record.lesions]
        reason = _reason(record)
    else:  # The file of an old result may have been lost.
        found = [] if outcome == "refused" else sides.split() or [None]
        lesions, reason = [(side, study_date) for side in found], None
    is_withheld = outcome == "measured" or (outcome == "predicted" and reason is not None)
    db.execute(
        "UPDATE conclusions SET lesions = ?, reason = ?, is_withheld = ? WHERE case_id = ?",
        [json.dumps(lesions), reason, is_withheld, case_id],
    )


def _parsed(content: bytes | None) -> ResultRecord | None:
    with suppress(ValueError, LookupError, TypeError):
        return parse_record(content or b"")
    return None


def _reason(record: ResultRecord) -> str | None:
    """The other segments' reasons matter only if no lesion was chosen."""
    if record.refusal:
        return record.refusal.cause
    segments = record.lesions or record.segments
    causes = (
        f"{s.side.title()}: {s.reason.cause}" if s.side and len(segments) > 1 else s.reason.cause
        for s in segments
        if s.reason
    )
    return " ".join(dict.fromkeys(causes)) or None
