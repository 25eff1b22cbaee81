"""This module defines `nacrad compare`."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from nacrad.cli import split_lists
from nacrad_training.commands import options
from nacrad_training.commands.options import Texts

app = Typer()


def _parsed_recipes(given: Texts) -> list[tuple[str, dict[str, str]]]:
    """Split each `NAME[:CONSTANT=VALUE]...` into the recipe's name and its constants."""
    parts = (text.split(":") for text in split_lists(given))
    return [(name.strip(), options.pairs(own, "--recipe RECIPE:")) for name, *own in parts]


@app.command()
def compare(
    tables: options.Tables,
    label: options.LabelName = None,
    recipes: Annotated[
        Texts,
        Option(
            "--recipe",
            metavar="NAME,NAME",
            help="Default: all. NAME:CONSTANT=VALUE changes one of them.",
        ),
    ] = None,
    settings: Annotated[
        Texts, Option("--set", metavar="NAME=VALUE", help="Changes each recipe that has it.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="HTML", help="A new file for the report, with its plots.")
    ] = None,
    as_json: options.Json = False,
    ids: options.Ids = None,
    clinical: options.Clinical = None,
    features: options.Features = None,
    exclude: options.Exclude = None,
    confirm: options.Confirm = None,
    validation: options.Method = None,
    folds: options.Folds = 5,
    repeats: options.Repeats = 3,
    site_column: options.SiteColumn = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    site: options.Site = None,
    positive: options.Positive = None,
    negative: options.Negative = None,
    cut_off: options.CutOff = None,
    size_reduction: options.SizeReduction = None,
    cellularity: options.Cellularity = None,
    lesions: options.LesionRule = options.Lesions.LARGEST,
    sheets: options.Sheets = None,
    header_rows: options.HeaderRows = None,
    missing: options.Missing = None,
    codings: options.Codings = None,
) -> None:
    """Cross-validate several recipes on the same folds, with paired tests."""
    options.require_train_extra()
    from joblib import cpu_count

    from nacrad.files import check_vacant, write_atomically
    from nacrad.parallel import open_workers
    from nacrad_training.report.comparison import ComparisonReport
    from nacrad_training.validation.resuming import FoldStore, resumable
    from nacrad_training.validation.running import Runner
    from nacrad_training.workflows.compare import candidates_of, compare_recipes, named_recipes

    if out:
        # A name without a suffix is taken for a folder, as the other commands write one.
        out = out if out.suffix and not out.is_dir() else out / "report.html"
        check_vacant(out)
    named = named_recipes(_parsed_recipes(recipes), options.pairs(settings, "--set"))
    rule = options.label_rule(label, positive, negative, cut_off, size_reduction, cellularity)
    selection = options.selection(
        rule, ids, clinical, features, exclude, site, site_column, lesions, codings
    )
    sources = options.sources(tables, sheets, header_rows, missing)
    cohort, confirmed = options.checked_cohort(sources, selection, confirm)
    chosen = candidates_of(cohort, named)
    scheme = options.scheme_for(cohort, validation, seed, folds, repeats)
    with (
        open_workers(jobs or cpu_count(), scheduler) as workers,
        resumable(out) if out else nullcontext(FoldStore()) as store,
    ):
        comparison = compare_recipes(
            cohort, chosen, scheme, Runner(workers, store, options.say), seed
        )
        report = ComparisonReport(cohort, comparison, chosen, seed, confirmed)
        if out:
            write_atomically(out, report.page())
    print(json.dumps(report.figures()) if as_json else report.text())
    if out:
        options.say(f"Wrote {out}.")
