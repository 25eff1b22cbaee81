"""This workflow adds figures on another cohort, and its makers' notes, to a bundle."""

from collections.abc import Sequence

from nacrad import Refusal
from nacrad.bundle.archive import Archive
from nacrad.bundle.manifest import FORMAT_VERSION, Validation, VariantName
from nacrad_training.report.supplements import supplemented
from nacrad_training.validation.results import EvaluationResult


def external_validations(result: EvaluationResult, cohort: str) -> dict[VariantName, Validation]:
    if not result.is_external:
        cause = "The model was made with this very file or its patients, so it is not external."
        raise Refusal("not-external", cause, "Give a table of other patients.")
    method = {"method": f"the external cohort {cohort}"}
    return {name: found.model_copy(update=method) for name, found in result.validations().items()}


def annotated(
    archive: Archive, result: EvaluationResult | None, cohort: str, notes: Sequence[str]
) -> Archive:
    """Return an annotated copy of the bundle. Its graphs and reference cases stay as they are."""
    manifest = archive.manifest
    if manifest.format_version < FORMAT_VERSION:
        cause = f"A bundle of format {manifest.format_version} has no place for this."
        raise Refusal("bundle-version", cause, "Train it again.")
    found = external_validations(result, cohort) if result else {}
    variants = tuple(
        variant.model_copy(update={"external": (*variant.external, found[variant.name])})
        if variant.name in found
        else variant
        for variant in manifest.variants
    )
    manifest = manifest.model_copy(
        update={"variants": variants, "notes": (*manifest.notes, *notes)}
    )
    files = supplemented(archive, found, result.scored if result else {}, notes)
    return Archive(manifest, files, checksum="")
