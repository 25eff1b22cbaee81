"""These checks decide whether a model may be applied to a segment."""

from nacrad import Refusal
from nacrad.bundle.manifest import Manifest
from nacrad.imaging.checks.assessment import Assessment
from nacrad_service.analysis.measurement import LesionMeasurement
from nacrad_service.clinical.selection import Context


def not_the_largest(found: Assessment) -> Refusal:
    where = f"in the {found.breast} breast" if found.breast else "in this segmentation"
    other = "a larger lesion" if found.is_named else "a larger lesion, or one named as the tumour,"
    return Refusal(
        "not-the-largest",
        f"There is {other} {where}. Only that one is scored.",
        "See its result.",
    )


def check_untreated(context: Context) -> None:
    if context.is_treated:
        raise Refusal(
            "after-treatment",
            "The scan is not known to be from before the start of treatment, as the model needs.",
            "Use the earlier scan, or correct treatment_start.",
        )


def check_measured(measured: LesionMeasurement, manifest: Manifest) -> None:
    if manifest.measurable_features() and not measured.features:
        raise Refusal(
            "images-purged",
            "The images were purged, and what is kept of them cannot give this model's features.",
            "Send the study again.",
        )


def _unlike(kind: str, lead: str, found: str, trained: list[str]) -> Refusal:
    return Refusal(
        f"other-{kind}",
        f"{lead} {found}; the model was trained on {' or '.join(trained)}.",
        "Use a model that was trained on such lesions.",
    )
