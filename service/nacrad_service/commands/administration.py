"""These are the commands `doctor`, `audit` and `users`."""

import json
import sys
from datetime import datetime
from typing import Annotated, Literal

from typer import Argument, Exit, Option, Typer

from nacrad_service.commands import options
from nacrad_service.commands.options import (
    LONGEST_LIST,
    AsJson,
    Config,
    Data,
    print_table,
    shell_user,
)

app = Typer()
_users = Typer(help="Say who may use HTTP.", no_args_is_help=True)
app.add_typer(_users, name="users")


@app.command()
def doctor(
    config: Config = None,
    data: Data = None,
    model: options.Model = None,
    dicom_port: options.DicomPort = None,
    http_port: options.HttpPort = None,
    send_to: options.SendTo = None,
    retrieve_from: options.RetrieveFrom = None,
) -> None:
    """Check the settings, the disk, the model and each peer. It sends no patient data."""
    from nacrad.imaging.dicom.files import silence_libraries
    from nacrad_service.commands.doctor import examine
    from nacrad_service.settings.settings import Settings

    silence_libraries()
    settings = Settings.load(
        config,
        data=data,
        model=model,
        dicom_port=dicom_port,
        http_port=http_port,
        send_to=send_to or None,
        retrieve_from=retrieve_from,
    )
    verdicts = set()
    for subject, verdict, text in examine(settings, config):
        print(f"{verdict:<5} {subject}: {options.plain(text)}", flush=True)
        verdicts.add(verdict)
    raise Exit(int("FAIL" in verdicts))


@app.command()
def audit(
    patient: Annotated[str | None, Option(help="Only entries about this patient ID.")] = None,
    since: Annotated[datetime | None, Option(help="In local time.")] = None,
    limit: Annotated[int, Option(min=1, max=LONGEST_LIST, help="How many of the newest.")] = 100,
    as_json: AsJson = False,
    config: Config = None,
    data: Data = None,
) -> None:
    """Show who sent, read or changed what."""
    from nacrad_service.operations import administration

    with shell_user(config, data) as user:
        start = since.timestamp() if since else 0
        entries = administration.audit_trail(user, limit + 1, patient, start)
    if len(entries) > limit:
        del entries[0]
        print("There are earlier entries; raise --limit.", file=sys.stderr)
    if as_json:
        print(json.dumps({"entries": entries}))
    else:
        keys = "time", "actor", "action", "case_id", "patient_id", "detail"
        heads = "Time", "Who", "Did", "Case", "Patient", "Detail"
        print_table(heads, ([entry[key] for key in keys] for entry in entries))


@_users.command()
def add(
    name: Annotated[str, Argument(help="A person, or a machine.")],
    role: Annotated[
        Literal["sender", "clinician", "admin"],
        Option(help="A sender stores; a clinician works on cases; an admin also on models."),
    ] = "sender",
    config: Config = None,
    data: Data = None,
) -> None:
    """Add a user, or give one a new password. The password is printed once."""
    from nacrad_service.operations import administration

    with shell_user(config, data, create=True) as user:
        password = administration.add_user(user, name, role)
    print(
        f"The password of {name} for {user.database.folder.root.resolve()}, shown only now:",
        file=sys.stderr,
    )
    print(password)


@_users.command()
def remove(name: str, config: Config = None, data: Data = None) -> None:
    """Shut a user out, at once."""
    from nacrad_service.operations import administration

    with shell_user(config, data) as user:
        administration.remove_user(user, name)


@_users.command("list")
def list_(config: Config = None, data: Data = None) -> None:
    """List the users and their roles."""
    from nacrad_service.operations import administration

    with shell_user(config, data) as user:
        users = administration.list_users(user)
    print_table(("User", "Role"), ((each.name, each.role) for each in users))
