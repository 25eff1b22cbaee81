"""This module declares the options that the training commands share, and interprets them."""

import math
import sys
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from nacrad import Refusal
from nacrad.cli import split_lists

if TYPE_CHECKING:
    from nacrad_training.cohort.cohort import Cohort
    from nacrad_training.cohort.labels import Classes, LabelRule
    from nacrad_training.cohort.selection import Selection
    from nacrad_training.cohort.sources import Sources
    from nacrad_training.validation.schemes import Scheme


class ValidationMethod(StrEnum):
    K_FOLD = "k-fold"
    LEAVE_ONE_OUT = "leave-one-out"
    LEAVE_ONE_SITE_OUT = "leave-one-site-out"


class Lesions(StrEnum):
    LARGEST = "largest"
    FIRST = "first"
    MEAN = "mean"


Texts = list[str] | None

Tables = Annotated[list[Path], Argument(help="CSV, TSV or Excel tables, joined by patient ID.")]
Ids = Annotated[Texts, Option("--id", metavar="COL", help="The column with the patient ID.")]
Sheets = Annotated[
    Texts, Option("--sheet", metavar="NAME", help="A sheet to read. Default: those with IDs.")
]
HeaderRows = Annotated[
    Texts, Option("--header-row", metavar="[FILE=]N", help="The row with the columns' names.")
]
Missing = Annotated[Texts, Option(metavar="TEXT,TEXT", help="More spellings of no value.")]
LabelName = Annotated[str | None, Option(metavar="COL", help="The column with the outcome.")]
Positive = Annotated[
    Texts, Option(metavar="VALUE", help="The label's positive values, unless it is 0 or 1.")
]
Negative = Annotated[
    Texts, Option(metavar="VALUE", help="Its negative values, if it has more than two.")
]
SizeReduction = Annotated[
    Texts,
    Option(
        metavar="COL[,COL]",
        help="For response grades instead of --label: percent, or sizes before and after.",
    ),
]
Cellularity = Annotated[
    str | None, Option(metavar="COL", help="For response grades: residual cellularity, percent.")
]
CutOff = Annotated[
    float | None,
    Option(
        "--cut-off",
        metavar="N",
        help="For a measured label, such as ER in percent: positive from this value upwards.",
    ),
]
Clinical = Annotated[Texts, Option(metavar="COL,COL", help="Columns of clinical variables.")]
Codings = Annotated[
    Texts,
    Option("--coding", metavar="NAME=CODING", help="What bare numbers are, as in her2=score."),
]
Features = Annotated[
    Texts, Option(metavar="GLOB,GLOB", help="Imaging columns. Default: those named as features.")
]
Exclude = Annotated[Texts, Option(metavar="GLOB,GLOB", help="Columns not to use.")]
Confirm = Annotated[
    Texts, Option(metavar="GLOB,GLOB", help="Inputs to keep though they all but equal the label.")
]
Method = Annotated[
    ValidationMethod | None, Option(help="How patients are held out. Default: k-fold.")
]
Folds = Annotated[int, Option(min=2, max=20, help="Of k-fold validation.")]
Repeats = Annotated[int, Option(min=1, max=100, help="Of k-fold validation.")]
SiteColumn = Annotated[
    str | None, Option(metavar="COL", help="Each patient's hospital, for leave-one-site-out.")
]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="Decides folds and searches.")]
Jobs = Annotated[int | None, Option(min=1, help="Processes. Default: every core.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run the folds on this Dask cluster.")
]
Site = Annotated[str | None, Option(help="The organ, such as breast.")]
LesionRule = Annotated[Lesions, Option(help="What stands for a patient with several rows.")]
Bundle = Annotated[str, Argument(help="A folder, a zip, or the name of a shipped bundle.")]
NewBundle = Annotated[Path, Option(help="The new bundle: a folder, or a name ending in .zip.")]
Name = Annotated[str | None, Option(help="The model's name. Default: that of --out.")]
Version = Annotated[str, Option(help="The model's version.")]
Endpoint = Annotated[str | None, Option(help="What the positive class means, in words.")]
Modality = Annotated[str | None, Option(help="CT or MR.")]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]


def require_train_extra() -> None:
    if not all(map(find_spec, ("sklearn", "skl2onnx", "imblearn"))):
        raise Refusal(
            "missing-extra",
            "This command needs nacrad's `train` extra.",
            'In a clone: pip install ".[train]"',
        )


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def pairs(given: Texts, option: str) -> dict[str, str]:
    """Parse each `NAME=VALUE` into a dictionary. A refusal names `option`."""
    found = [item.partition("=") for item in split_lists(given)]
    if wrong := [name for name, _, value in found if not value.strip()]:
        raise Refusal("bad-option", f"{wrong[0]} has no value.", f"Give {option} NAME=VALUE.")
    return {name.strip(): value.strip() for name, _, value in found}


def model_name(name: str | None, out: Path) -> str:
    return name or out.resolve().name.removesuffix(".zip")


def sources(tables: list[Path], sheets: Texts, header_rows: Texts, missing: Texts) -> "Sources":
    from nacrad_training.cohort.sources import Sources

    return Sources(tables, sheets or (), header_rows or (), split_lists(missing))


def label_rule(
    label: str | None,
    positive: Texts,
    negative: Texts,
    cut_off: float | None,
    size_reduction: Texts,
    cellularity: str | None,
    trained: "Classes | None" = None,
) -> "LabelRule | None":
    """Return the rule for the outcome, or None if the options name no outcome.

    `trained` holds the classes of the model that is being evaluated, if there is one.
    """
    from nacrad.clinical.measures import cut_off_in
    from nacrad_training.cohort import cut_offs
    from nacrad_training.cohort.labels import LabelColumn, ResponseGrades

    is_otherwise_given = positive or negative or size_reduction or cellularity
    if cut_off is not None and (is_otherwise_given or not math.isfinite(cut_off)):
        remedy = "Give it a number, and no --positive, --negative or response grades."
        raise Refusal("bad-option", "--cut-off divides the values of --label by itself.", remedy)
    if cut_off is None and trained and not is_otherwise_given:
        cut_off = cut_off_in(trained)
    if label and cut_off is not None:
        return cut_offs.CutOff(label, cut_off)
    if not (size_reduction or cellularity):
        return LabelColumn(label, positive or (), negative or (), trained) if label else None
    if label or positive or negative:
        cause = "The outcome is given both as a column and as response grades."
        raise Refusal("bad-option", cause, "Use --label, or --size-reduction and --cellularity.")
    return ResponseGrades(split_lists(size_reduction), cellularity)


def selection(
    rule: "LabelRule | None",
    ids: Texts,
    clinical: Texts,
    features: Texts,
    exclude: Texts,
    site: str | None,
    site_column: str | None,
    lesions: Lesions,
    codings: Texts,
) -> "Selection":
    from nacrad.clinical.headings import codings_in
    from nacrad_training.cohort.selection import Selection

    if rule is None:
        remedy = "Give --label, or --size-reduction and --cellularity."
        raise Refusal("bad-option", "No outcome is named.", remedy)
    return Selection(
        rule,
        ids=split_lists(ids),
        clinical=split_lists(clinical),
        features=split_lists(features) or None,
        exclude=split_lists(exclude),
        site=site and site.strip().lower(),
        site_column=site_column,
        lesions=lesions.value,
        codings=codings_in(split_lists(codings)),
    )


def checked_cohort(
    sources: "Sources", chosen: "Selection", confirm: Texts
) -> "tuple[Cohort, list[str]]":
    """Return the cohort, and the inputs that were kept although they all but equal the label."""
    from nacrad_training.cohort import guards
    from nacrad_training.cohort.cohort import Cohort
    from nacrad_training.cohort.notes import Notes

    notes = Notes(say)
    cohort = Cohort.assemble(sources.read(notes), chosen, notes)
    guards.check_classes(cohort)
    return cohort, guards.check_for_leaks(cohort, split_lists(confirm))


def scheme_for(
    cohort: "Cohort", validation: ValidationMethod | None, seed: int, folds: int, repeats: int
) -> "Scheme":
    from nacrad_training.validation import schemes

    column = cohort.selection.site_column
    if validation and bool(column) != (validation is ValidationMethod.LEAVE_ONE_SITE_OUT):
        cause = "--site-column and --validation leave-one-site-out go together."
        raise Refusal("bad-option", cause, "Name the column with each patient's hospital.")
    if column:
        return schemes.LeaveOneSiteOut(cohort.labels, cohort.sites(column))
    kind = (
        schemes.LeaveOneOut
        if validation is ValidationMethod.LEAVE_ONE_OUT
        else schemes.RepeatedKFold
    )
    return kind(cohort.labels, seed, folds, repeats)
