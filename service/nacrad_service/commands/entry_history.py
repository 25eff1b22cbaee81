"""These commands under `nacrad clinical` show, withdraw and correct entries."""

from dataclasses import astuple

from typer import Typer

from nacrad_service.commands.options import Config, Data, Issuer, print_table, shell_user

app = Typer()


@app.command()
def show(patient_id: str, issuer: Issuer = None, config: Config = None, data: Data = None) -> None:
    """Show a patient's values and outcomes, each with its source."""
    from nacrad_service.operations.entry_history import entries

    with shell_user(config, data) as user:
        by_issuer = entries(user, patient_id)
    rows = [
        (of, *astuple(entry)[:7])
        for of, found in by_issuer.items()
        if issuer in (None, of)
        for entry in sorted(found, key=lambda entry: entry.name)
    ]
    print_table(("Issuer", "Kind", "Name", "Value", "Side", "Date", "Source", "Entered"), rows)
