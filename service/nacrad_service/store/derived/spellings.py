"""This module stores the spellings by which cases and series are found, and matches them."""

from nacrad_service.decisions.spelling import Spellings, compact, typed_words
from nacrad_service.decisions.subject import Subject
from nacrad_service.store.connection import Connection


def _of(subject: Subject) -> dict[str, str]:
    return vars(Spellings.of(subject.patient_name, subject.patient_id, subject.accession))


def note_case(db: Connection, case_id: int, subject: Subject) -> None:
    values = {"id": case_id, **_of(subject)}
    db.execute("REPLACE INTO case_spellings VALUES (:id, :names, :ids)", values)


def note_series(db: Connection, uid: str, subject: Subject) -> None:
    """Store whose the series is. Its name and its ID always change together, for an erasure."""
    db.execute(
        """UPDATE series SET patient_id = :patient_id, issuer = :issuer, accession = :accession,
            patient_name = :patient_name, names = :names, ids = :ids WHERE uid = :uid""",
        {"uid": uid, **vars(subject), **_of(subject)},
    )


def condition(typed: str) -> tuple[str, dict[str, str]]:
    """Return a condition on `names` and `ids`, and its values.

    Each word must be part of the name or the start of an ID, or else all of them must start an ID.
    An ID that is typed with more leading zeros must fit as a whole.
    """
    whole, each_word = compact(typed), []
    values = {"whole": f" {whole}", "unpadded": f" {whole.lstrip('0')} "}
    for number, spellings in enumerate(typed_words(typed)):
        parts = {f"part{number}_{n}": spelling for n, spelling in enumerate(spellings)}
        values |= parts | {f"start{number}": f" {max(spellings, key=len)}"}
        ways = [*(f"instr(names, :{part})" for part in parts), f"instr(ids, :start{number})"]
        each_word.append(f"({' OR '.join(ways)})")
    if not each_word:
        return "0", {}
    return (
        f"({' AND '.join(each_word)} OR instr(ids, :whole) OR instr(ids || ' ', :unpadded))",
        values,
    )
