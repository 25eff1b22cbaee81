"""This module chooses the rows of a table that stand for each patient."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from nacrad import Refusal, clinical
from nacrad.bundle.manifest import LesionRule
from nacrad.features.parameters import names
from nacrad.imaging.segmentations.lesion_rules import LesionCandidate, may_lie_in, representative
from nacrad.tables import columns
from nacrad.tables.table import Table
from nacrad_training.cohort.notes import Notes, few

_VOLUMES = (names.VOLUME, "original_shape_MeshVolume", columns.VOLUME)
_USED = {
    "largest": "the largest lesion is used",
    "first": "the first is used",
    "mean": "the features are averaged",
}


@dataclass(frozen=True)
class LesionChoice:
    rule: LesionRule = "largest"
    site: str | None = None
    constant: Sequence[str] = ()  # columns that describe the patient, not a lesion

    def apply(
        self, table: Table, groups: dict[str, list[int]], notes: Notes
    ) -> dict[str, list[int]]:
        """Return one row for each patient, or the rows to be averaged."""
        copied = [patient for patient, rows in groups.items() if _are_copies(table, rows)]
        notes.about(copied, f"Repeated rows, which count once ({table.title})")
        groups = groups | {patient: groups[patient][:1] for patient in copied}
        several = [patient for patient, rows in groups.items() if len(rows) > 1]
        for wanted, reason in self._conditions(table):
            if any(wanted):
                kept = {who: [row for row in rows if wanted[row]] for who, rows in groups.items()}
                groups = {patient: rows for patient, rows in kept.items() if rows}
                notes.leave_out(kept.keys() - groups.keys(), reason)
        lossy = _marked(table, columns.LOSSY)
        chosen = {who: self._among(table, who, rows, lossy) for who, rows in groups.items()}
        notes.about(several, f"Several rows, of which {_USED[self.rule]}")
        return self._usable(table, chosen, notes)

    def _usable(
        self, table: Table, chosen: dict[str, list[int]], notes: Notes
    ) -> dict[str, list[int]]:
        """Leave out each patient whose chosen lesion the service would not score."""
        reasons = {columns.LOSSY: "their images were compressed with loss"}
        if self.rule == "largest":
            reasons[columns.LARGER_REFUSED] = "their largest lesion could not be measured"
        for column, reason in reasons.items():
            marked = _marked(table, column)
            unusable = {patient for patient, rows in chosen.items() if marked.intersection(rows)}
            if unusable and len(unusable) == len(chosen):
                cause = f"{table.title}: every patient is left out, as {reason}."
                raise Refusal("no-patients", cause, f"See the column {column}.")
            notes.leave_out(unusable, reason)
            chosen = {patient: rows for patient, rows in chosen.items() if patient not in unusable}
        return chosen

    def _conditions(self, table: Table) -> list[tuple[list[bool], str]]:
        marks, sites = (
            [cell.casefold() for cell in table.columns.get(table.find(name) or "", [])]
            for name in (columns.IS_TUMOUR, columns.SITE)
        )
        found = [([mark == "yes" for mark in marks], "no segment is marked as a tumour")]
        if self.site and table.find(columns.PARAMETERS):
            inside = [may_lie_in(self.site, site) for site in sites]
            found.append((inside, f"no tumour lies in the {self.site}"))
        return found

    def _among(self, table: Table, patient: str, rows: list[int], lossy: set[int]) -> list[int]:
        def distinct(name: str) -> set[str]:
            column = table.find(name)
            return {table.columns[column][row].casefold() for row in rows} if column else set()

        if len(rows) == 1:
            return rows
        remedy = "Keep the one row of the tumour before treatment."
        if len(distinct(columns.STUDY)) > 1:
            problem = "come from several studies"
        elif len(distinct(columns.SITE) - {""}) > 1:
            problem = "lie in several organs (--site chooses one)"
        elif "no" in distinct(columns.IS_TUMOUR):
            problem = f"are not marked as tumours in {columns.IS_TUMOUR}"
        elif varying := [n for n in self.constant if len(distinct(n) - clinical.MISSING) > 1]:
            problem = f"differ in {varying[0]}"
            remedy = "Correct them; if they are different patients, give each an ID of her own."
        elif self.rule != "largest":
            return rows if self.rule == "mean" else rows[:1]
        elif (largest := _largest(table, rows, lossy)) is not None:
            return [largest]
        else:
            problem = "have no volume to choose the largest lesion by"
            remedy = "Keep one row, or state another rule with --lesions."
        lines = few([str(table.lines[row]) for row in rows])
        cause = f"{table.title}: rows {lines} are all of patient {patient}, and {problem}."
        raise Refusal("repeated-patient", cause, remedy)


def _marked(table: Table, column: str) -> set[int]:
    """Return the rows that say yes in the column. A spreadsheet may have made that TRUE or 1."""
    cells = table.columns.get(table.find(column) or "", [])
    return {row for row, cell in enumerate(cells) if clinical.binary_value(cell)}


def _are_copies(table: Table, rows: list[int]) -> bool:
    cells = table.columns.values()
    return len(rows) > 1 and all(len({c[row].casefold() for row in rows}) == 1 for c in cells)


def _largest(table: Table, rows: list[int], lossy: set[int]) -> int | None:
    volumes = next((table.columns[found] for name in _VOLUMES if (found := table.find(name))), [])
    try:
        sizes = {row: float(table.plain(volumes[row])) for row in rows}
    except (ValueError, IndexError):
        return None
    # A NaN would make the choice depend on the order of the rows.
    if not all(map(math.isfinite, sizes.values())):
        return None
    return representative(
        {row: LesionCandidate(sizes[row], is_usable=row not in lossy) for row in rows}
    )
