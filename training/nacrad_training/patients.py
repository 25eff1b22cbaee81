"""Tables joined by patient, with one row for each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from nacrad import Refusal, columns
from nacrad.features import names
from nacrad.imaging.segments import may_lie_in
from nacrad.tables import Table

_VOLUMES = (names.VOLUME, "original_shape_MeshVolume")


@dataclass(frozen=True)
class Patients:
    """Sorted by ID, so that the order of a file's rows cannot change a result."""

    ids: list[str]
    tables: list[Table]
    rows: list[list[int]]  # for each table, each patient's row
    id_columns: set[str]
    notes: list[str]

    @classmethod
    def join(
        cls, tables: Sequence[Table], id_name: str | None, used: set[str], site: str | None
    ) -> "Patients":
        """`used` names the columns that are known not to be IDs."""
        if id_name and not any(table.find(id_name) for table in tables):
            raise no_column(id_name, "--id")
        id_columns = [_id_column(table, id_name, used, len(tables) == 1) for table in tables]
        notes: list[str] = []
        chosen = [
            _row_by_patient(*pair, site, notes) for pair in zip(tables, id_columns, strict=True)
        ]
        ids = sorted(set.intersection(*map(set, chosen)))
        for table, rows in zip(tables, chosen, strict=True):
            if unmatched := sorted(rows.keys() - set(ids)):
                notes.append(f"Left out, as not in every table ({table.path}): {few(unmatched)}.")
        if not ids:
            raise Refusal("no-patients", "The tables share no patient ID.", "Check --id.")
        rows_by_table = [[rows[patient] for patient in ids] for rows in chosen]
        return cls(ids, list(tables), rows_by_table, set(filter(None, id_columns)), notes)

    def cells(self, name: str) -> list[str] | None:
        """Each patient's cell in the column, with any number written with a decimal point."""
        found = [
            [table.plain(table.columns[column][row]) for row in rows]
            for table, rows in zip(self.tables, self.rows, strict=True)
            if (column := table.find(name))
        ]
        if any(other != found[0] for other in found[1:]):
            raise Refusal(
                "ambiguous-column",
                f"Several tables have a column {name}, with different values.",
                "Keep it in one of them.",
            )
        return found[0] if found else None


def no_column(name: str, option: str) -> Refusal:
    return Refusal("no-column", f"No table has a column {name}.", f"Check {option}.")


def few(items: Sequence[str]) -> str:
    return ", ".join(items[:10]) + (f" and {len(items) - 10} more" if len(items) > 10 else "")


def _id_column(table: Table, given: str | None, used: set[str], alone: bool) -> str | None:
    for name in (given, *columns.IDS):
        if name and (column := table.find(name)):
            return column
    # Rows count as patients only where no column could say otherwise.
    if alone and table.columns.keys() <= used:
        return None
    raise Refusal("no-column", f"{table.path} has no patient ID column.", "Name it with --id.")


def _row_by_patient(
    table: Table, id_column: str | None, site: str | None, notes: list[str]
) -> dict[str, int]:
    ids = table.columns[id_column] if id_column else [f"row {n}" for n, _ in enumerate(table.lines)]
    groups = defaultdict(list)
    for row, patient in enumerate(ids):
        groups[patient].append(row)
    if set(groups) == {""}:
        raise Refusal("no-patients", f"{table.path}: column {id_column} is empty.", "Check --id.")
    if nameless := groups.pop("", None):
        lines = few([str(table.lines[row]) for row in nameless])
        notes.append(f"Left out, for lack of a patient ID ({table.path}): rows {lines}.")
    spelt = {patient.casefold(): patient for patient in groups}
    if twin := next((patient for patient in groups if spelt[patient.casefold()] != patient), None):
        raise Refusal(
            "repeated-patient",
            f"{table.path}: the IDs {twin} and {spelt[twin.casefold()]} differ only in case.",
            "Spell each patient's ID in one way.",
        )
    if several := sorted(patient for patient, rows in groups.items() if len(rows) > 1):
        notes.append(f"Several rows, of which the largest lesion is used: {few(several)}.")

    def keep(wanted: list[bool], reason: str) -> None:
        if any(wanted):
            for patient, rows in groups.items():
                groups[patient] = [row for row in rows if wanted[row]]
            if without := sorted(patient for patient, rows in groups.items() if not rows):
                notes.append(f"Left out, as {reason}: {few(without)}.")
            for patient in without:
                del groups[patient]

    marks, sites = (
        [cell.casefold() for cell in table.columns.get(table.find(name) or "", [])]
        for name in (columns.IS_TUMOUR, columns.SITE)
    )
    keep([mark == "yes" for mark in marks], "no segment is marked as a tumour")
    if site and table.find(columns.PARAMETERS):
        keep([may_lie_in(site, found) for found in sites], f"no tumour lies in the {site}")
    return {patient: _largest(table, patient, rows) for patient, rows in groups.items()}


def _largest(table: Table, patient: str, rows: list[int]) -> int:
    def distinct(name: str) -> set[str]:
        column = table.find(name)
        return {table.columns[column][row].casefold() for row in rows} if column else set()

    if len(rows) == 1 or all(len(distinct(name)) == 1 for name in table.columns):
        return rows[0]
    volume = next((table.columns[found] for name in _VOLUMES if (found := table.find(name))), None)
    if len(distinct(columns.STUDY)) > 1:
        problem = "come from several studies"
    elif len(distinct(columns.SITE) - {""}) > 1:
        problem = "lie in several organs (--site chooses one)"
    elif "no" in distinct(columns.IS_TUMOUR):
        problem = f"are not marked as tumours in {columns.IS_TUMOUR}"
    else:
        problem = "have no volume to choose the largest lesion by"
        try:
            if volume:
                return max(rows, key=lambda row: float(table.plain(volume[row])))
        except ValueError:
            pass
    lines = few([str(table.lines[row]) for row in rows])
    raise Refusal(
        "repeated-patient",
        f"{table.path}: rows {lines} are all of patient {patient}, and {problem}.",
        "Keep the one row of the tumour before treatment.",
    )
