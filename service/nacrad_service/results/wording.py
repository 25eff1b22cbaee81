"""The report and the card share these words."""

import re

from nacrad.bundle.manifest import Manifest
from nacrad.bundle.model import Model, Prediction
from nacrad.imaging.checks.assessment import Assessment
from nacrad.imaging.roles.role import AFTER
from nacrad.imaging.segmentations.lesion_rules import OTHER_SITE, UNNAMED_SITES
from nacrad_service.analysis.findings import Finding


def printable(text: object) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", str(text)).strip()


def predicted_class(prediction: Prediction, manifest: Manifest) -> str | None:
    """There is none if a small change of the outline could change it."""
    if not prediction.is_decided:
        return None
    return manifest.positive_class if prediction.is_positive else manifest.negative_class


def class_in_words(prediction: Prediction, manifest: Manifest) -> str:
    why = "the range spans the threshold" if prediction.span else "the range is missing"
    return predicted_class(prediction, manifest) or f"undecided, as {why}"


def place_in_words(found: Assessment) -> str:
    if found.site in UNNAMED_SITES:
        site = "not in a breast" if found.site == OTHER_SITE else "site not known"
    else:
        site = found.site or "site not known"
    if found.side and found.site not in (None, *UNNAMED_SITES):
        return f"{found.side} {site}".capitalize()
    return f"{site}, {found.side or 'side not known'}".capitalize()


def model_line(prediction: Prediction, manifest: Manifest) -> str:
    variant = prediction.variant
    return (
        f"{manifest.name}, version {manifest.version}, {variant.name} variant "
        f"({manifest.auc_in_words(variant)})"
    )


def caveats(finding: Finding, model: Model | None) -> list[str]:
    """Caveats are about the prediction. The assessment's notes are about the outline."""
    found = []
    if prediction := finding.prediction:
        if prediction.span is None:
            found.append("How far the probability depends on the outline could not be measured.")
        if not prediction.variant.validation.beats_chance:
            found.append("This variant did no better than chance in validation.")
        images = model.manifest.images.values() if model else ()
        if prediction.variant.name != "clinical" and any(i.time_point == AFTER for i in images):
            found.append("The model compares the scans before and after treatment.")
        if unusual := prediction.unusual_inputs():
            counts = f"{len(unusual)} of {len(prediction.inputs)}"
            found.append(f"Inputs far from those seen in training: {counts}.")
    return found
