"""This module reads the patients who have an outcome, with one model's scores of their cases."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from nacrad_service.clinical.entries import Entry
from nacrad_service.store.clinical import ENTRY_COLUMNS, ENTRY_ORDER
from nacrad_service.store.connection import Connection

# Each name has a query of its own, as only then does the index give the newest entries first.
_NEWEST_OF_NAME = """SELECT * FROM (SELECT id, patient_id, issuer FROM clinical
    WHERE kind = 'outcome' AND name = :name{} AND withdrawn IS NULL
    ORDER BY id DESC LIMIT :limit)"""


class ScoredCase(NamedTuple):
    study_date: str
    sides: str
    retracted: str | None
    exported: float | None
    # The rest is of one lesion that the analysis chose, and None if the model has not scored it.
    scanned: str | None
    side: str | None
    size: float | None
    probability: float | None
    code: str | None
    is_named: bool | None


@dataclass(frozen=True)
class PatientWithOutcome:
    entries: list[Entry] = field(default_factory=list)
    cases: list[ScoredCase] = field(default_factory=list)  # the newest first; one per score


def stored_names(db: Connection) -> list[str]:
    """Return the name of each outcome that was ever entered, with one look-up for each name."""
    rows = db.execute(
        """WITH RECURSIVE found(last) AS (SELECT '' UNION ALL
            SELECT (SELECT min(name) FROM clinical WHERE kind = 'outcome' AND name > last)
            FROM found WHERE last IS NOT NULL)
        SELECT last FROM found WHERE last != ''"""
    )
    return [name for (name,) in rows]


def patients_with(
    db: Connection, names: Sequence[str], others: Sequence[str], model: str, limit: int
) -> list[PatientWithOutcome]:
    """Return the patients of the newest `limit` entries of the outcomes with those `names`.

    Each has the entries of these names and of the `others`, and all that name a side.
    """
    if not names:
        return []
    each = " UNION ALL ".join(map(_NEWEST_OF_NAME.format, range(len(names))))
    newest = f"SELECT DISTINCT patient_id, issuer FROM ({each} ORDER BY id DESC LIMIT :limit)"
    values = {"wanted": json.dumps([*names, *others]), "limit": limit, "model": model}
    values |= {f"name{number}": name for number, name in enumerate(names)}
    found: dict[tuple[str, str], PatientWithOutcome] = defaultdict(PatientWithOutcome)
    for row in db.execute(
        f"""SELECT patient_id, issuer, {ENTRY_COLUMNS} FROM ({newest}) CROSS JOIN clinical
        USING (patient_id, issuer) WHERE withdrawn IS NULL
            AND (+name IN (SELECT value FROM json_each(:wanted)) OR side IS NOT NULL)
        ORDER BY {ENTRY_ORDER}""",
        values,
    ):
        found[row[:2]].entries.append(Entry(*row[2:]))
    for row in db.execute(
        f"""SELECT known.*, {", ".join(ScoredCase._fields)} FROM ({newest}) AS known
        CROSS JOIN whole_cases AS cases ON cases.patient_id = known.patient_id COLLATE NOCASE
            AND cases.patient_id = known.patient_id AND cases.issuer = known.issuer
        LEFT JOIN scores ON model = :model AND case_id = id ORDER BY id DESC""",
        values,
    ):
        found[row[:2]].cases.append(ScoredCase(*row[2:]))
    return list(found.values())
