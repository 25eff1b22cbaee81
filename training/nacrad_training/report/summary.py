"""This module gives the reports in plain text."""

from collections.abc import Mapping, Sequence

from nacrad.bundle.manifest import Manifest, VariantComparison, VariantName
from nacrad.bundle.servable import PHANTOM_NOTICE, RESEARCH_USE
from nacrad.tables.text import aligned
from nacrad_training.report import comparison_parts, wording
from nacrad_training.validation.comparison import Comparison
from nacrad_training.validation.results import EvaluationResult


def of_training(manifest: Manifest, groups: Comparison | None = None) -> str:
    """Return the summary that `nacrad train` prints and keeps in the bundle."""
    validations = wording.validations_of(manifest)
    positive = f"{manifest.provenance.label}: {manifest.positive_class}"
    rows = wording.training_rows(manifest)
    results = _results(validations, manifest.comparisons, positive, rows)
    if len(validations) > 1:
        results += [wording.CHOICE, ""]
    if groups:
        results += [
            "Combinations of feature groups, without clinical variables",
            of_comparison(groups),
        ]
    return "\n".join([*_heading(manifest), *results, *wording.cautions(manifest), RESEARCH_USE, ""])


def of_external(result: EvaluationResult) -> str:
    results = ["There is no label, so there are no figures.", ""]
    if label := result.cohort.selection.label:
        validations, positive = result.validations(), f"{label.name}: {result.cohort.classes[1]}"
        rows = wording.metric_rows(validations, result.is_external)
        instead = None if result.is_external else wording.no_verdict(result.manifest)
        results = _results(validations, result.comparisons(), positive, rows, instead)
    return "\n".join([*_heading(result.manifest), *results, *_served(result), RESEARCH_USE, ""])


def _served(result: EvaluationResult) -> list[str]:
    """Say what the service would give, unless it is the first variant's answer for everyone."""
    counts, patients = result.served.counts(), len(result.cohort.labels)
    if counts == {next(iter(result.scored)): patients}:
        return []
    share = f"{sum(counts.values())} of {patients} patients"
    lines = [f"The service, which fills in no missing value, would score {share}."]
    if not result.manifest.usable_variants():
        lines.append("No variant beat chance when the model was validated.")
    rows = [[f"By the {name} variant", str(count)] for name, count in counts.items()]
    if validation := result.served_validation():
        rows += [
            [title, wording.interval(validation.metrics[name])]
            for name, title in wording.METRICS.items()
            if name in ("auc", "brier")
        ]
    return [*lines, *(aligned(rows) if rows else []), ""]


def of_comparison(comparison: Comparison) -> str:
    verdicts = map(str, comparison_parts.verdicts(comparison))
    entries, pairs = (
        aligned(comparison_parts.entry_rows(comparison)),
        aligned(comparison_parts.pair_rows(comparison)),
    )
    return "\n".join(
        [*verdicts, "", *entries, "", *pairs, "", comparison_parts.method(comparison), ""]
    )


def optimism(manifest: Manifest, aucs: Mapping[VariantName, float]) -> str:
    if not aucs:
        return ""
    rows = [[v.name, f"{aucs[v.name]:.2f}", f"{v.validation.auc:.2f}"] for v in manifest.variants]
    title = "Optimism: the AUC that selection outside the folds would claim. Do not report it."
    return "\n".join(["", title, *aligned([["Variant", "Claimed", "Honest"], *rows]), ""])


def _heading(manifest: Manifest) -> list[str]:
    return [
        *([PHANTOM_NOTICE, ""] if manifest.provenance.trained_on_phantoms else []),
        f"Model {manifest.name}, version {manifest.version}, recipe {manifest.provenance.recipe}",
        f"Endpoint: {manifest.endpoint or 'not stated'}",
    ]


def _results(
    validations: wording.Validations,
    comparisons: Sequence[VariantComparison],
    positive: str,
    rows: list[list[str]],
    instead: wording.Verdict | None = None,
) -> list[str]:
    first = next(iter(validations.values()))
    lines = [
        f"Patients: {first.patients}, of whom {first.positives} are positive ({positive})",
        f"Validation: {first.method}; with 95% intervals",
        "",
        *map(str, [instead] if instead else wording.verdicts(validations, comparisons)),
        "",
        *wording.in_columns([["Variant", *validations], *rows]),
    ]
    if comparisons:
        lines.append(f"Differences in AUC, by {comparisons[0].test}, each p on its own:")
        lines += [*aligned(wording.comparison_rows(comparisons)), ""]
    return lines
