"""`nacrad train`."""

import json
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from nacrad import Refusal
from nacrad.cli import split_lists

app = Typer()


@app.command()
def train(
    tables: Annotated[list[Path], Argument(help="CSV, TSV or Excel tables, joined by patient ID.")],
    label: Annotated[str, Option(help="The column with the outcome.")],
    out: Annotated[Path, Option(help="The new bundle: a folder, or a name ending in .zip.")],
    id: Annotated[str | None, Option(help="The column with the patient ID.")] = None,
    clinical: Annotated[
        list[str] | None, Option(metavar="COL,COL", help="Columns of clinical variables.")
    ] = None,
    features: Annotated[
        list[str] | None,
        Option(metavar="GLOB,GLOB", help="Imaging columns. Default: those named as features."),
    ] = None,
    recipe: Annotated[str, Option(help="The learning method.")] = "logistic",
    params: Annotated[
        Path | None, Option(help="The extraction parameters of a table made elsewhere.")
    ] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="Decides the folds.")] = 0,
    as_json: Annotated[bool, Option("--json", help="Print the result as one JSON object.")] = False,
    name: Annotated[str | None, Option(help="The model's name. Default: that of --out.")] = None,
    version: Annotated[str, Option(help="The model's version.")] = "1",
    endpoint: Annotated[str | None, Option(help="What the positive class means, in words.")] = None,
    positive: Annotated[
        str | None, Option(help="The label's positive value, unless it is 0 or 1.")
    ] = None,
    site: Annotated[str | None, Option(help="The organ, such as breast.")] = None,
    modality: Annotated[str | None, Option(help="CT or MR.")] = None,
) -> None:
    """Train and cross-validate a model, and write its bundle."""
    if not (find_spec("sklearn") and find_spec("skl2onnx")):
        raise Refusal(
            "missing-extra",
            "Training needs nacrad's `train` extra.",
            'In a clone: pip install ".[train]"',
        )
    from joblib import parallel_config

    from nacrad.files import check_vacant
    from nacrad.tables import read_table
    from nacrad_training import summary, training
    from nacrad_training.cohort import Cohort, Selection

    check_vacant(out)
    plan = training.Plan(
        name=name or out.resolve().name.removesuffix(".zip"),
        label=label,
        version=version,
        recipe=recipe,
        seed=seed,
        endpoint=endpoint,
        site=site and site.strip().lower(),
        modality=modality,
        params=params,
    )
    selection = Selection(
        label, id, positive, split_lists(clinical), split_lists(features), plan.site
    )
    cohort = Cohort.assemble([read_table(path) for path in tables], selection)
    with parallel_config(n_jobs=-1):
        manifest, checksum = training.train(cohort, plan, out, partial(print, file=sys.stderr))
    if as_json:
        print(json.dumps({"bundle": str(out), "checksum": checksum, **summary.figures(manifest)}))
    else:
        print(f"\n{summary.report(manifest)}\nWrote {out}.")
