"""The training report, which is printed and kept in the bundle. It names no patient."""

from nacrad.bundle.manifest import Estimate, Manifest, Variant
from nacrad.bundle.serving import PHANTOM_NOTICE, RESEARCH_USE, obstacles

_COLUMNS = {
    "auc": "AUC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "brier": "Brier score",
}


def report(manifest: Manifest) -> str:
    validation, provenance = manifest.variants[0].validation, manifest.provenance
    table = [["Variant", "Inputs", *_COLUMNS.values(), "Beats chance"]]
    table += map(_row, manifest.variants)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = [
        *([PHANTOM_NOTICE, ""] if provenance.trained_on_phantoms else []),
        f"Model {manifest.name}, version {manifest.version}, recipe {provenance.recipe}",
        f"Endpoint: {manifest.endpoint or 'not stated'}",
        f"Patients: {validation.patients}, of whom {validation.positives} are positive "
        f"({provenance.label}: {manifest.positive_class})",
        f"Validation: {validation.method}; means with 95% intervals",
        "",
        *("  ".join(map(str.ljust, row, widths)).rstrip() for row in table),
        "",
    ]
    if reasons := obstacles(manifest):
        lines.append(f"This bundle cannot be served: {'; '.join(reasons)}.")
    if not all(variant.validation.beats_chance for variant in manifest.variants):
        lines.append("A variant that did not beat chance is served only with --allow-chance-level.")
    return "\n".join([*lines, RESEARCH_USE, ""])


def figures(manifest: Manifest) -> dict[str, object]:
    """The same for programs. `auc` is that of the variant with the most inputs."""
    widest = max(manifest.variants, key=lambda variant: len(variant.inputs)).validation
    return {
        "trained_on_phantoms": manifest.provenance.trained_on_phantoms,
        "name": manifest.name,
        "version": manifest.version,
        "recipe": manifest.provenance.recipe,
        "patients": widest.patients,
        "positives": widest.positives,
        "auc": widest.auc,
        "servable": not obstacles(manifest),
        "variants": {
            variant.name: {"inputs": len(variant.inputs), **variant.validation.model_dump()}
            for variant in manifest.variants
        },
    }


def _row(variant: Variant) -> list[str]:
    validation = variant.validation
    p_value = "p < 0.001" if validation.p_value < 0.001 else f"p = {validation.p_value:.3f}"
    return [
        variant.name,
        str(len(variant.inputs)),
        *(_interval(validation.metrics[name]) for name in _COLUMNS),
        f"{'yes' if validation.beats_chance else 'no'} ({p_value})",
    ]


def _interval(estimate: Estimate) -> str:
    return f"{estimate.value:.2f} ({estimate.low:.2f}-{estimate.high:.2f})"
