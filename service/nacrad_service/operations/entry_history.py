"""A user can read a patient's entries, and withdraw or correct any of them."""

from nacrad_service.clinical.entries import Entry
from nacrad_service.operations.user_context import UserContext
from nacrad_service.store import audit, clinical


def entries(user: UserContext, patient_id: str) -> dict[str, list[Entry]]:
    """Return the entries under a patient ID, for each issuer that uses it."""
    with user.database.transaction() as db:
        audit.note(db, user.actor, "read", "clinical values", patient_id=patient_id)
        return clinical.entries_by_issuer(db, patient_id)
