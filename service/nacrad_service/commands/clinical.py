"""These are the commands under `nacrad clinical`."""

import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from nacrad.cli import split_lists
from nacrad_service.commands.options import Config, Data, Issuer, plain, shell_user

app = Typer()


@app.command("import")
def import_(
    table: Annotated[Path, Argument(help="A CSV, TSV or Excel table.")],
    id: Annotated[str | None, Option(metavar="COL", help="The patient ID.")] = None,
    issuer: Issuer = None,
    side: Annotated[str | None, Option(metavar="COL", help="Left or right.")] = None,
    date: Annotated[str | None, Option(metavar="COL", help="The date of the finding.")] = None,
    treatment_start: Annotated[str | None, Option(metavar="COL", help="Its date.")] = None,
    clinical: Annotated[
        list[str] | None, Option(metavar="COL,COL", help="Variables that no model here has yet.")
    ] = None,
    outcome: Annotated[
        list[str] | None,
        Option(metavar="COL,COL", help="Default: response, pcr or a model's label."),
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, Option(help="For dates such as 03/04/26.")
    ] = None,
    coding: Annotated[
        list[str] | None,
        Option(metavar="NAME=CODING", help="What bare numbers are: her2=status, er=percent, ..."),
    ] = None,
    sheet: Annotated[str | None, Option(help="Of a workbook with several.")] = None,
    header_row: Annotated[int | None, Option(min=1, help="Default: it is looked for.")] = None,
    config: Config = None,
    data: Data = None,
) -> None:
    """Import clinical values and outcomes. Cases that they change are scored again."""
    from nacrad.clinical.headings import codings_in
    from nacrad.clinical.outcomes import outcome_in_words
    from nacrad.tables.table import read_table
    from nacrad_service.clinical.entries import TABLE
    from nacrad_service.clinical.table import classes_in
    from nacrad_service.clinical.table_layout import Choices
    from nacrad_service.operations.clinical import import_table

    named = split_lists(clinical), split_lists(outcome)
    codings = codings_in(split_lists(coding))
    choices = Choices(id, issuer, side, date, treatment_start, *named, date_order, codings)
    content, source = read_table(table, header_row, sheet), f"{TABLE} {plain(table.name)[:100]}"
    with shell_user(config, data, create=True) as user:
        found, entered = import_table(user, content, choices, source)
    done, folder = entered.stored, user.database.folder
    print(plain(f"Read {', '.join(found.taken)} of {done.patients} patients, into {folder.root}."))
    print(
        f"{done.changed} values are new or changed, and {len(done.cases)} cases are scored again."
    )
    if done.withdrawn:
        print(f"{done.withdrawn} earlier entries are withdrawn, as the table says unknown.")
    print(plain(f"Rows were matched by: {', '.join(found.keys)}."))
    for name, counts in classes_in(entered.entries).items():
        each = ", ".join(f"{outcome_in_words(value)} for {n}" for value, n in counts.items())
        said = f"is {each}" if len(counts) <= 10 else f"has {len(counts)} different values"
        print(plain(f"{name} {said}."))
    notes = Counter((entry.name, entry.note) for _, entry in entered.entries if entry.note)
    for (name, note), count in notes.items():
        print(plain(f"{name} is {note} for {count}."))
    if found.ignored:
        more = f" and {len(found.ignored) - 10} more" if len(found.ignored) > 10 else ""
        print(plain(f"Not imported: {', '.join(found.ignored[:10])}{more}."), file=sys.stderr)
    for reason, count in Counter(entered.unmatched.values()).items():
        said = f"will not match, as {reason}" if reason else "have no case yet"
        print(plain(f"{count} patients {said}."), file=sys.stderr)
