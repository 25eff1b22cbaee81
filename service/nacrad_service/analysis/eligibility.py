"""These checks decide whether a model may be applied to a segment."""

from nacrad import Refusal
from nacrad.bundle.manifest import Manifest
from nacrad.imaging.segmentations.lesion_rules import may_lie_in
from nacrad.imaging.segmentations.segments import Segment
from nacrad_service.analysis.measurement import LesionMeasurement
from nacrad_service.clinical.selection import Context


def not_a_lesion(segment: Segment) -> Refusal:
    if segment.is_tumour:
        cause = "The setting other_labels excludes this segment."
    elif segment.contrary_word:
        cause = f'The word "{segment.contrary_word}" marks this segment as no tumour.'
    else:
        cause = "Neither its code nor its label marks this segment as a tumour."
    return Refusal(
        "not-a-lesion",
        cause,
        "If it is one, name it Tumour, or add its label to the setting lesion_labels "
        "(NACRAD_LESION_LABELS). Then send it again.",
    )


def not_the_largest() -> Refusal:
    return Refusal(
        "not-the-largest",
        "The model was trained on each patient's largest lesion, and this is not the largest.",
        "See the result for the largest.",
    )


def in_other_organ(segment: Segment, manifest: Manifest) -> Refusal | None:
    if may_lie_in(manifest.site, segment.site):
        return None
    return _unlike("organ", "The segment's site is", segment.site or "", [manifest.site or ""])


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
