"""This module finds which of a table's columns a pipeline takes, and in what order."""

from collections.abc import Mapping, Sequence

from nacrad import Refusal, clinical
from nacrad.features.parameters import names
from nacrad.tables.table import Table, name_key
from nacrad_training.cohort.notes import few
from nacrad_training.cohort.selection import Selection, matching
from nacrad_training.workflows.importing.pipeline import ForeignPipeline


def ordered_columns(
    pipeline: ForeignPipeline,
    tables: Sequence[Table],
    selection: Selection,
    renamed: Mapping[str, str],
) -> list[str]:
    """Return the pipeline's columns in its order, as the tables spell them.

    `renamed` maps a name that the pipeline knows to the table's column for it.
    """
    if unknown := renamed.keys() - set(pipeline.names or ()):
        cause = f"The pipeline has no column named {min(unknown)}."
        raise Refusal("bad-option", cause, "Correct --column.")
    stated = _stated(tables, selection)
    if pipeline.names is None:
        if len(stated) != pipeline.width:
            raise Refusal(
                "unknown-columns",
                f"The pipeline takes {pipeline.width} columns and does not know their names; "
                f"{len(stated) or 'none'} are named.",
                "List them in its order with --features, or fit it on a data frame.",
            )
        return stated
    found = {name: _column(tables, renamed.get(name, name)) for name in pipeline.names}
    if absent := [name for name, column in found.items() if not column]:
        raise Refusal(
            "missing-inputs",
            f"The pipeline takes {few(absent)}, which no table holds.",
            "Add them, or name their columns with --column INPUT=COLUMN.",
        )
    columns = list(filter(None, found.values()))
    if unused := [column for column in stated if column not in columns]:
        cause = f"The pipeline names its own columns, and does not take {few(unused)}."
        raise Refusal("bad-option", cause, "Leave them out of --features and --clinical.")
    return columns


def clinical_among(columns: Sequence[str], selection: Selection) -> list[str]:
    """Return the columns that were stated to be clinical, or bear a standard variable's name."""
    stated = set(map(name_key, selection.clinical))
    return [
        column
        for column in columns
        if name_key(column) in stated or clinical.variable_name(column) in clinical.STANDARD
    ]


def _stated(tables: Sequence[Table], selection: Selection) -> list[str]:
    """Return the columns that the options name.

    A glob's columns come in the table's order. Clinical ones come last, unless --features lists
    them earlier.
    """
    every = [column for table in tables for column in table.columns]
    ordered = []
    for option, globs in {
        "--features": selection.features,
        "--clinical": selection.clinical,
    }.items():
        for glob in globs or ():
            matched = matching(every, [glob], option)
            ordered += [column for column in every if column in matched]
    return list(dict.fromkeys(ordered))


def _column(tables: Sequence[Table], name: str) -> str | None:
    def meaning(text: str) -> str:
        return clinical.variable_name(names.respelt(text))

    if exact := next(filter(None, (table.find(name) for table in tables)), None):
        return exact
    alike = {c for table in tables for c in table.columns if meaning(c) == meaning(name)}
    return alike.pop() if len(alike) == 1 else None
