"""`nacrad cases`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer, confirm

from nacrad import Refusal
from nacrad_service.commands.options import AsJson, Config, Data, database, plain, print_table
from nacrad_service.store.cases.states import State

app = Typer(help="Find, retry, retract, export and erase cases.", no_args_is_help=True)

_KEY = "An accession number, a patient ID, a case number, or a study's, series' or SEG's UID."
_EVERY = 1 << 62


@app.command("list")
def list_(
    key: Annotated[str | None, Argument(help=_KEY)] = None,
    state: Annotated[State | None, Option(help="Only cases in this state.")] = None,
    limit: Annotated[int, Option(min=1, max=_EVERY, help="How many of the newest.")] = 50,
    as_json: AsJson = False,
    config: Config = None,
    data: Data = None,
) -> None:
    """List the newest cases, and what each is waiting for."""
    from nacrad_service.store import audit
    from nacrad_service.store.cases import overview

    with database(config, data) as store:
        with store.reading() as db:
            found = [
                overview.summary(db, row) for row in overview.search(db, key, state, limit + 1)
            ]
            unclaimed = overview.unclaimed_series(db, key) if key and not state else []
        with store.transaction() as db:
            overview.note_listing(db, audit.shell_user(), found[:limit])
    if as_json:
        print(json.dumps({"cases": found[:limit], "unclaimed_series": unclaimed}))
        return
    heads = "Case", "Received", "Accession", "Patient", "State", "Waiting for"
    keys = "id", "received", "accession", "patient_id", "state"
    print_table(heads, ([*map(c.get, keys), " ".join(c["waiting_for"])] for c in found[:limit]))
    if found[limit:]:
        print("There are more; raise --limit.", file=sys.stderr)
    _print_unclaimed(unclaimed)


@app.command()
def show(
    key: Annotated[str, Argument(help=_KEY)],
    as_json: AsJson = False,
    config: Config = None,
    data: Data = None,
) -> None:
    """Show a case's state, results, clinical values and history."""
    from nacrad_service.settings.settings import Settings
    from nacrad_service.store import audit
    from nacrad_service.store.cases import overview

    with database(config, data) as store:
        with store.reading() as db:
            rows = overview.search(db, key, None, _EVERY)
            found = [
                overview.details(db, store.folder, row, Settings.load(config).clinical_days)
                for row in rows
            ]
            unclaimed = overview.unclaimed_series(db, key)
        if not found and not unclaimed:
            raise _not_found()
        with store.transaction() as db:
            for case in found:
                audit.note_case(db, audit.shell_user(), "read", case["id"])
    if as_json:
        print(json.dumps({"cases": found, "unclaimed_series": unclaimed}))
        return
    for case in found:
        _print_case(case)
    _print_unclaimed(unclaimed)


@app.command()
def retry(
    key: Annotated[str, Argument(help=_KEY)], config: Config = None, data: Data = None
) -> None:
    """Have a case analysed, its images fetched and its result delivered, now."""
    from nacrad_service.store import audit
    from nacrad_service.store.cases import interventions, overview

    with database(config, data) as store, store.transaction() as db:
        rows = overview.search(db, key, None, _EVERY)
        for row in rows:
            interventions.retry(db, row, audit.shell_user())
    if not rows:
        raise _not_found()
    for row in rows:
        purged = " Its images were purged: send them again, or set retrieve_from."
        print(f"Case {row['id']} is queued.{'' if row['holds_images'] else purged}")


@app.command()
def retract(
    key: Annotated[str, Argument(help=_KEY)],
    reason: Annotated[str | None, Option(help="Why. It goes into the report.")] = None,
    undo: Annotated[bool, Option("--undo", help="Analyse the case again after all.")] = False,
    config: Config = None,
    data: Data = None,
) -> None:
    """Replace a wrong result with a report that retracts it."""
    from nacrad_service.store import audit
    from nacrad_service.store.cases import interventions, overview

    if (reason is not None) == undo:
        raise Refusal("bad-option", "Give --reason, or else --undo.", "The PACS shows the reason.")
    with database(config, data) as store, store.transaction() as db:
        rows = overview.search(db, key, None, _EVERY)
        if len(rows) > 1:
            found = "; ".join(f"case {row['id']}, {row['seg_uid']}" for row in rows[:10])
            raise Refusal("ambiguous-case", f"That fits: {found}.", "Give a segmentation's UID.")
        if not rows:
            raise _not_found()
        interventions.retract(db, rows[0], reason, audit.shell_user())
    print(f"Case {rows[0]['id']} gets {'a new result' if undo else 'a retraction'}.")


@app.command()
def export(
    out: Annotated[Path, Option(help="The CSV table to write.")],
    params: Annotated[
        Path | None, Option(help="Extraction parameters or a preset. Default: the 851 set.")
    ] = None,
    site: Annotated[str | None, Option(help="Only tumours that may lie in this organ.")] = None,
    config: Config = None,
    data: Data = None,
) -> None:
    """Write a pseudonymised table of features, clinical values and outcomes, for `nacrad train`."""
    from nacrad.batch.table import check_replaceable
    from nacrad.features.parameters.parameters import Parameters
    from nacrad.files import write_atomically
    from nacrad.imaging.dicom.files import silence_libraries
    from nacrad_service.analysis.measure import CaseMeasurer
    from nacrad_service.operations.cohort_export import export
    from nacrad_service.settings.settings import Settings
    from nacrad_service.store import audit

    silence_libraries()
    check_replaceable(out)
    settings = Settings.load(config, data=data)
    measurer = CaseMeasurer(Parameters.load(params), settings)
    with database(config, data) as store:
        done = export(store, measurer, settings, site and site.lower(), audit.shell_user())
    write_atomically(out, done.content)
    for reason, count in done.left_out.items():
        print(f"{count} cases are left out. {reason}", file=sys.stderr)
    print(f"Wrote {done.patients} patients to {out}.")


@app.command()
def delete(
    patient_id: Annotated[str, Argument(help="The patient ID, exactly.")],
    issuer: Annotated[str | None, Option(help="Its issuer, where several use that ID.")] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
    config: Config = None,
    data: Data = None,
) -> None:
    """Erase all that the service keeps of a patient. What the PACS has stays there."""
    from nacrad_service.store import audit
    from nacrad_service.store.erasure import Holdings, erase_patient

    with database(config, data) as store:
        with store.reading() as db:
            held = Holdings.of(db, patient_id, issuer)
        if held and not yes:
            what = f"{len(held.cases)} cases and {len(held.series)} series"
            confirm(f"Erase {what} of {plain(patient_id)} for good?", abort=True, err=True)
        held = erase_patient(store, patient_id, issuer, audit.shell_user())
    if not held:
        raise Refusal(
            "no-case", "Nothing is kept under that patient ID.", "See `nacrad cases list`."
        )
    print(f"Erased {len(held.cases)} cases and {len(held.series)} series.")


def _not_found() -> Refusal:
    return Refusal(
        "no-case",
        "No case or series has that accession number, patient ID, number or UID.",
        "If it was sent, `nacrad audit` and the log say what became of it.",
    )


def _entry_text(entry: dict[str, Any]) -> str:
    details = ", ".join(filter(None, map(entry.get, ("side", "date", "issuer", "source"))))
    unused = f"; not used: {entry['unused']}" if entry["unused"] else ""
    return f"{entry['name']} {entry['value'] or 'not known'} ({details}){unused}"


def _print_case(case: dict[str, Any]) -> None:
    lines = [
        (
            "Patient",
            " ".join(filter(None, map(case.get, ("patient_id", "issuer", "patient_name")))),
        ),
        ("Accession", case["accession"]),
        ("Study", case["study_uid"]),
        ("Segmentation", case["segmentation_uid"]),
        ("Images", case["images"] or ("purged" if case["purged"] else "none")),
        *(("Waiting for", reason) for reason in case["waiting_for"]),
        *(("Clinical", _entry_text(entry)) for entry in case["clinical"]),
        *(("Crop", path) for path in case["crops"]),
    ]
    for result in case["results"]:
        lines.append(("Result" if result["current"] else "Replaced", result["report"]))
        lines += [("", line) for line in result["findings"]]
    print(f"Case {case['id']}: {case['state']}")
    for head, text in lines:
        print(f"  {head:<13} {plain(text)}")
    print()
    keys = "time", "actor", "action", "detail"
    print_table(
        [f"  {keys[0].title()}", *map(str.title, keys[1:])],
        ([f"  {entry['time']}", *map(entry.get, keys[1:])] for entry in case["history"]),
    )
    print()


def _print_unclaimed(series: list[dict[str, Any]]) -> None:
    for found in series:
        said = "Series {uid}: {images} images, the last at {received}, wait for a segmentation."
        print(said.format(**found))
