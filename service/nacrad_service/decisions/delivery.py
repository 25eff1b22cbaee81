"""These functions say what each destination is owed, from what is current and what it has."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from nacrad_service.decisions.history import PastResult, Standing

FORMS = ("report", "card")


class Parcel(NamedTuple):
    """A parcel is one file of a result, for one destination."""

    result_uid: str
    form: str
    destination: str


def owed(
    results: Sequence[PastResult],
    main_uid: str | None,
    recipients: Collection[str],
    offered: Collection[Parcel],
    acknowledged: Collection[Parcel],
    configured: Collection[str],
) -> set[Parcel]:
    """Return the files of a case's current results that its recipients have not acknowledged.

    A result that is no longer current is owed to no one, whether or not it was ever sent. Beside
    the main result, a case can have retractions for patients that it was filed under by mistake.
    One goes only where the mistake may have gone. A former destination may be a present one under
    another address, so what was offered to it counts for all.
    """
    by_uid = {result.uid: result for result in results}

    def needs(destination: str, result: PastResult) -> bool:
        return result.uid == main_uid or any(
            by_uid[parcel.result_uid].subject.is_same_patient(result.subject)
            and (parcel.destination == destination or parcel.destination not in configured)
            for parcel in offered
        )

    wanted = {
        Parcel(result.uid, form, destination)
        for result in results
        if result.standing == Standing.CURRENT
        for destination in recipients
        if needs(destination, result)
        for form in FORMS
    }
    return wanted - set(acknowledged)
