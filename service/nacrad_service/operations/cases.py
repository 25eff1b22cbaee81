"""A user can list, read, retry, retract and erase cases. The audit trail notes each of these."""

from nacrad import Refusal
from nacrad_service.clinical.entries import PatientKey
from nacrad_service.operations import case_descriptions as descriptions
from nacrad_service.operations.case_details import details
from nacrad_service.operations.user_context import Json, UserContext
from nacrad_service.store import audit, damage
from nacrad_service.store.cases import interventions, overview
from nacrad_service.store.cases.overview import CaseOverview
from nacrad_service.store.deleting import erasure
from nacrad_service.store.deleting.holdings import Holdings
from nacrad_service.store.results import ledger
from nacrad_service.store.results.files import sound_file


def listing(
    user: UserContext,
    key: str | None,
    state: str | None,
    limit: int,
    before: int | None = None,
    *,
    loosely: bool = False,
) -> Json:
    """Return a page of cases, the newest first. `next_before` leads to the next page, if any."""
    with user.database.reading() as db:
        cases = overview.search(db, key, state, limit + 1, before, loosely)
        found = [descriptions.summary(db, case) for case in cases[:limit]]
        unclaimed = descriptions.unclaimed_series(db, key) if key and not before else []
    patients = {case.patient_id for case in cases[:limit]}
    only = patients.pop() if len(patients) == 1 else None
    with user.database.transaction() as db:
        audit.note(db, user.actor, "listed", f"{len(found)} cases", patient_id=only)
    next_before = cases[limit - 1].id if cases[limit:] else None
    return {"cases": found, "unclaimed_series": unclaimed, "next_before": next_before}


def matching(user: UserContext, key: str) -> list[CaseOverview]:
    """Return the cases that have exactly this accession number, patient ID, number or UID."""
    with user.database.reading() as db:
        return overview.search(db, key)


def unclaimed_series(user: UserContext, key: str) -> list[Json]:
    with user.database.reading() as db:
        return descriptions.unclaimed_series(db, key)


def show(user: UserContext, number: int) -> Json:
    with user.database.reading() as db:
        case = overview.of_case(db, number)
        found = details(db, user.database.folder, case, user.settings.clinical_days)
    _note_reading(user, number, "")
    return found


def patient_of(user: UserContext, number: int) -> PatientKey:
    with user.database.reading() as db:
        return overview.of_case(db, number).patient


def result_file(user: UserContext, number: int, form: str) -> bytes | None:
    """Return the current report or card as a DICOM file, if the case has one."""
    with user.database.reading() as db:
        result = ledger.fetch(db, overview.of_case(db, number).result_uid)
    if result is None:
        return None
    if (content := sound_file(user.database.folder, result, form)) is None:
        raise Refusal(
            "damaged-file", damage.of_result(form), "Retry the case to have it made again."
        )
    _note_reading(user, number, form)
    return content


def _note_reading(user: UserContext, number: int, what: str) -> None:
    with user.database.transaction() as db:
        audit.note_case(db, user.actor, "read", number, what)


def retry(user: UserContext, number: int) -> None:
    with user.database.transaction() as db:
        interventions.retry(db, number, user.actor)


def retract(user: UserContext, number: int, reason: str | None) -> None:
    """Retract the case's result. Without a reason, undo its retraction."""
    with user.database.transaction() as db:
        interventions.retract(db, number, reason, user.actor)


def holdings(user: UserContext, patient_id: str, issuer: str | None) -> Holdings:
    """Return what erasing the patient would delete."""
    with user.database.reading() as db:
        return Holdings.of(db, patient_id, issuer)


def erase(user: UserContext, patient_id: str, issuer: str | None) -> Holdings:
    if not (held := erasure.erase_patient(user.database, patient_id, issuer, user.actor)):
        raise Refusal(
            "no-case", "Nothing is kept under that patient ID.", "See `nacrad cases list`."
        )
    return held
