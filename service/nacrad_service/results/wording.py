"""The report and the card share these words."""

import re

from nacrad.bundle.manifest import Manifest
from nacrad.bundle.model import Model, Prediction
from nacrad.imaging.roles.role import AFTER
from nacrad_service.analysis.findings import Finding


def printable(text: object) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", str(text)).strip()


def predicted_class(prediction: Prediction, manifest: Manifest) -> str:
    return manifest.positive_class if prediction.is_positive else manifest.negative_class


def model_line(prediction: Prediction, manifest: Manifest) -> str:
    variant = prediction.variant
    return (
        f"{manifest.name}, version {manifest.version}, {variant.name} variant "
        f"({manifest.auc_in_words(variant)})"
    )


def caveats(finding: Finding, model: Model | None) -> list[str]:
    found = []
    if finding.measured and finding.measured.resampled:
        found.append("The segmentation had a grid of its own, and was resampled onto the images.")
    if len(finding.segment.sides) > 1:
        found.append("The segment's codes and label disagree about its side.")
    if prediction := finding.prediction:
        if not prediction.variant.validation.beats_chance:
            found.append("This variant did no better than chance in validation.")
        images = model.manifest.images.values() if model else ()
        if prediction.variant.name != "clinical" and any(i.time_point == AFTER for i in images):
            found.append("The model compares the scans before and after treatment.")
        if unusual := prediction.unusual_inputs():
            counts = f"{len(unusual)} of {len(prediction.inputs)}"
            found.append(f"Inputs outside the range seen in training: {counts}.")
    return found
