"""This module gives a measured case its prediction, or the reason why it gets none."""

import math
from dataclasses import replace
from functools import partial

from nacrad import Refusal, clinical
from nacrad.bundle.admission import check_images
from nacrad.bundle.applicability import check_applicability
from nacrad.bundle.model import Model
from nacrad.features.parameters import names
from nacrad_service.analysis import eligibility
from nacrad_service.analysis.explanation import influences
from nacrad_service.analysis.findings import Analysis, Finding
from nacrad_service.analysis.measurement import (
    CaseMeasurement,
    LesionMeasurement,
)
from nacrad_service.clinical.entries import Chart
from nacrad_service.clinical.selection import Context, context_of
from nacrad_service.settings.settings import Settings

NO_MODEL = Refusal(
    "no-model",
    "No model is active, so only measurements are given.",
    "The operator can activate one.",
)


def score(
    measurement: CaseMeasurement, model: Model | Refusal, chart: Chart, settings: Settings
) -> Analysis:
    """Score the lesion that stands for the case. `model` may be the reason why there is none."""
    active, labels = model if isinstance(model, Model) else None, settings.labels
    lesion = measurement.chosen_lesion(labels, active.manifest.site if active else None)
    sides, context = measurement.breast_sides(labels), Context()
    if lesion and lesion.measured:
        side, scanned = lesion.segment.side, lesion.measured.scanned
        context = context_of(chart.with_sides(sides), side, scanned, settings.clinical_days)
    findings, chosen = [], None
    for each in measurement.readings:
        finding = Finding(each.segment, labels.is_lesion(each.segment), each.measured)
        if reason := each.refusal or _why_not(finding, model):
            finding = replace(finding, reason=reason)
        elif active and each is lesion and each.measured:
            finding = _predict(finding, each.measured, active, context, settings)
        else:
            finding = replace(finding, reason=eligibility.not_the_largest())
        findings.append(finding)
        if each is lesion:
            chosen = finding
    return Analysis(
        measurement, active, tuple(findings), chosen, context, sides, settings.all_features
    )


def _why_not(finding: Finding, model: Model | Refusal) -> Refusal | None:
    if not finding.is_lesion:
        return eligibility.not_a_lesion(finding.segment)
    if isinstance(model, Refusal):
        return model
    return eligibility.in_other_organ(finding.segment, model.manifest)


def _predict(
    finding: Finding,
    measured: LesionMeasurement,
    model: Model,
    context: Context,
    settings: Settings,
) -> Finding:
    manifest, age = model.manifest, measured.acquisition.age
    values = {
        name: measured.features.get(feature, math.nan)
        for name, feature in manifest.measurable_features().items()
    }
    if age is not None and "age" in manifest.variables:
        low, high = manifest.variables["age"].valid or (0, math.inf)
        values["age"] = age if low <= age <= high else math.nan
    values |= context.numbers(clinical.STANDARD | manifest.variables)
    predict = partial(model.predict, values, allow_chance=settings.allow_chance_level)
    try:
        eligibility.check_untreated(context)
        eligibility.check_measured(measured, manifest)
        check_images(measured.acquisition, manifest)
        features = {names.VOLUME: measured.volume} | measured.features
        found = check_applicability(manifest, features, measured.acquisition.spacing)
        finding = replace(finding, shifts=found.shifts)
        if found.refusal:
            raise found.refusal
        prediction = predict()
    except Refusal as refusal:
        return replace(finding, reason=refusal)
    finding = replace(finding, prediction=prediction, influences=influences(model, prediction))
    if all(variant.name != "clinical" for variant in manifest.variants):
        return finding
    try:
        return replace(finding, clinical_only=predict(only="clinical"))
    except Refusal as refusal:
        return replace(finding, clinical_only=refusal)
