"""The options that the training commands share, and their translation."""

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
    from nacrad_training.evaluation.schemes import Scheme


class Validation(StrEnum):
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
    found = [item.partition("=") for item in split_lists(given)]
    if wrong := [name for name, _, value in found if not value.strip()]:
        raise Refusal("bad-option", f"{wrong[0]} has no value.", f"Give {option} NAME=VALUE.")
    return {name.strip(): value.strip() for name, _, value in found}


def label_rule(
    label: str | None,
    positive: Texts,
    negative: Texts,
    size_reduction: Texts,
    cellularity: str | None,
    trained: "Classes | None" = None,
) -> "LabelRule | None":
    from nacrad_training.cohort.labels import LabelColumn, ResponseGrades

    if not (size_reduction or cellularity):
        return LabelColumn(label, positive or (), negative or (), trained) if label else None
    if label or positive or negative:
        cause = "The outcome is given both as a column and as response grades."
        raise Refusal("bad-option", cause, "Use --label, or --size-reduction and --cellularity.")
    return ResponseGrades(split_lists(size_reduction), cellularity)


def scheme_for(
    cohort: "Cohort", validation: Validation | None, seed: int, folds: int, repeats: int
) -> "Scheme":
    from nacrad_training.evaluation import schemes

    column = cohort.selection.site_column
    if validation and bool(column) != (validation is Validation.LEAVE_ONE_SITE_OUT):
        cause = "--site-column and --validation leave-one-site-out go together."
        raise Refusal("bad-option", cause, "Name the column with each patient's hospital.")
    if column:
        return schemes.LeaveOneSiteOut(cohort.labels, cohort.sites(column))
    kind = schemes.LeaveOneOut if validation is Validation.LEAVE_ONE_OUT else schemes.RepeatedKFold
    return kind(cohort.labels, seed, folds, repeats)
