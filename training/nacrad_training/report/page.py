"""This module makes a trained bundle's reports.

They are one self-contained page, the same in brief as text, and the univariate tests.
"""

import itertools
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from nacrad.bundle.manifest import Manifest
from nacrad.tables.table import to_csv
from nacrad_training.report import comparison_parts, plots, summary, wording
from nacrad_training.report.cohort_table import cohort_rows
from nacrad_training.report.rendering import PAGE, TEXT, rendered
from nacrad_training.validation.auc import auc
from nacrad_training.validation.comparison import Comparison
from nacrad_training.validation.cross_validation import CrossValidation
from nacrad_training.validation.folds import LEADING
from nacrad_training.validation.held_out import HeldOut
from nacrad_training.validation.inference import ALPHA, rankable
from nacrad_training.validation.schemes import LeaveOneSiteOut
from nacrad_training.validation.univariate import Association

_MOST_FREQUENT, _DESCRIBED, _STRONGEST, _LISTED = 15, 9, 10, 30


def report_files(
    manifest: Manifest,
    cross_validation: CrossValidation,
    tests: Sequence[Association],
    confirmed: Sequence[str],
    groups: Comparison | None,
) -> dict[str, bytes]:
    return {
        PAGE: _page(manifest, cross_validation, tests, confirmed, groups),
        TEXT: summary.of_training(manifest, groups).encode(errors="replace"),
        "univariate.csv": to_csv(map(asdict, tests)),
    }


def _page(
    manifest: Manifest,
    cross_validation: CrossValidation,
    tests: Sequence[Association],
    confirmed: Sequence[str],
    groups: Comparison | None,
) -> bytes:
    cohort, scheme, validations = (
        cross_validation.cohort,
        cross_validation.scheme,
        wording.validations_of(manifest),
    )
    samples = {
        name: scheme.samples(outcome.folds) for name, outcome in cross_validation.outcomes.items()
    }
    reported = {
        name: scheme.reported(outcome.folds) for name, outcome in cross_validation.outcomes.items()
    }
    frequencies = {
        name: dict(
            itertools.islice(cross_validation.selection_frequency(name).items(), _MOST_FREQUENT)
        )
        for name in validations
    }
    described = list(frequencies[manifest.variants[0].name])[:_DESCRIBED]
    categories = {name for name, variable in cohort.variables.items() if variable.categories}
    ordered = [name for name in described if name not in categories]
    classes = manifest.negative_class, manifest.positive_class
    imaging_tests = [test for test in tests if test.name not in cohort.variables]
    return rendered(
        "page.html.j2",
        manifest=manifest,
        verdicts=wording.verdicts(validations, manifest.comparisons),
        cautions=wording.cautions(manifest),
        confirmed=confirmed,
        cohort_rows=cohort_rows(cohort, {test.name: test for test in tests}),
        left_out={reason: len(ids) for reason, ids in cohort.notes.left_out.items()},
        figure_rows=wording.training_rows(manifest),
        comparison_rows=wording.comparison_rows(manifest.comparisons),
        choice=wording.CHOICE,
        groups=groups and comparison_parts.section(groups),
        site_rows=_site_rows(cross_validation),
        roc=plots.roc(samples, {str(name): found.auc for name, found in validations.items()}),
        calibrations=plots.calibrations(reported),
        decision_curve=plots.decision_curve(reported),
        confusion_rows=[[name, *_confusion(held)] for name, held in reported.items()],
        frequencies={
            name: (cross_validation.selects(name), plots.frequency(shares, name))
            for name, shares in frequencies.items()
            if cross_validation.selects(name) or len(cohort.variants()[name]) > LEADING
        },
        listed=_LISTED,
        distributions=plots.distributions(cohort, described, classes),
        correlations=len(ordered) > 1 and plots.correlations(cohort, ordered),
        test_rows=[
            [t.name, t.test, wording.p_text(t.p_value), wording.p_text(t.adjusted)]
            for t in imaging_tests[:_STRONGEST]
        ],
        significant=sum(test.adjusted < ALPHA for test in imaging_tests),
        features=len(imaging_tests),
    )


def _confusion(held: HeldOut) -> list[str]:
    """Return the confusion matrix in one row, with the positive class first.

    It is averaged over the repeats, so that each patient counts once.
    """
    rounds = len(held.rows) / len(np.unique(held.rows))
    return [f"{round(count / rounds, 1):g}" for count in held.confusion.ravel()[::-1].tolist()]


def _site_rows(cross_validation: CrossValidation) -> list[list[str]]:
    if not isinstance(cross_validation.scheme, LeaveOneSiteOut):
        return []
    by_site = zip(*(outcome.folds for outcome in cross_validation.outcomes.values()), strict=True)
    return [
        [
            str(site),
            str(len(folds[0].rows)),
            str(folds[0].classes[1]),
            *(f"{auc(held):.2f}" if rankable([held]) else "too few" for held in folds),
        ]
        for site, folds in zip(cross_validation.scheme.sites, by_site, strict=True)
    ]
