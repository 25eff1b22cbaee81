"""`nacrad extract` and `nacrad phantoms`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from nacrad import Refusal
from nacrad.cli import finish_batch
from nacrad.cli.progress import tracked


def extract(
    paths: Annotated[
        list[Path], Argument(help="DICOM files or folders, or one NIfTI or NRRD image.")
    ],
    out: Annotated[Path, Option(help="The CSV table to write.")],
    mask: Annotated[Path | None, Option(help="The mask of a NIfTI or NRRD image.")] = None,
    params: Annotated[
        Path | None, Option(help="A pyradiomics parameter file. Default: the 851 set.")
    ] = None,
    engine: Annotated[
        Literal["nacrad", "pyradiomics"], Option(help="pyradiomics is the slow reference.")
    ] = "nacrad",
) -> None:
    """Measure radiomics features, one row per lesion."""
    from nacrad import feature_table
    from nacrad.features.engines import open_engine
    from nacrad.files import write_atomically
    from nacrad.imaging.dicom import silence_libraries
    from nacrad.imaging.discovery import discover
    from nacrad.tables import to_csv

    silence_libraries()
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise Refusal(
            "bad-option", f"--out {out} is not a CSV file.", "Give a name ending in .csv."
        )
    opened = open_engine(engine, params)
    rows: list[feature_table.Row] = []
    failures: list[Refusal] = []
    if mask:
        if len(paths) > 1:
            raise Refusal(
                "bad-option", "--mask goes with one image.", "Give one NIfTI or NRRD file."
            )
        rows.append(feature_table.file_row(paths[0], mask, opened))
    else:
        found = discover(paths)
        failures += found.failures
        for seg, slices in tracked(found.cases.items(), "Measuring", len(found.cases)):
            for outcome in feature_table.dicom_rows(seg, slices, opened):
                if isinstance(outcome, Refusal):
                    failures.append(outcome)
                else:
                    rows.append(outcome)
    if rows:
        write_atomically(out, to_csv(rows))
        print(f"Wrote {len(rows)} lesion{'s' * (len(rows) > 1)} to {out}.", file=sys.stderr)
    finish_batch(failures)


def phantoms(
    out: Annotated[Path, Option(help="A new folder for the studies and outcomes.csv.")],
    count: Annotated[int, Option(min=1, max=9999, help="How many patients.")] = 20,
    seed: Annotated[int, Option(min=0, max=10**9, help="The same seed gives the same cohort.")] = 0,
) -> None:
    """Generate breast CT phantom studies with clinical variables and outcomes."""
    from nacrad.files import check_vacant
    from nacrad.phantom.patient import Patient
    from nacrad.phantom.study import Study
    from nacrad.tables import to_csv

    check_vacant(out)
    patients = [Patient.generate(seed, number) for number in range(1, count + 1)]
    for patient in tracked(patients, "Generating", count):
        Study.of(patient).write(out / patient.id)
    (out / "outcomes.csv").write_bytes(to_csv([patient.record() for patient in patients]))
    print(f"Wrote {count} studies and outcomes.csv to {out}.", file=sys.stderr)
