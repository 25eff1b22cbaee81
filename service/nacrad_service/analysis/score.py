"""From a case's measurements and its patient's clinical values to a prediction, or why not."""

import math
from dataclasses import replace
from functools import partial

from nacrad import Refusal, clinical
from nacrad.bundle.applicability import check_applicability
from nacrad.bundle.model import Model
from nacrad.features.parameters import names
from nacrad_service.analysis import eligibility
from nacrad_service.analysis.explanation import influences
from nacrad_service.analysis.findings import Analysis, Finding
from nacrad_service.analysis.measurement import (
    CaseMeasurement,
    LesionMeasurement,
    SegmentMeasurement,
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
    """`model` is the model, or the reason why there is none."""
    active = model if isinstance(model, Model) else None
    reasons = {r.segment: _why_not(r, model, settings) for r in measurement.readings}
    # Among the refused ones too: a small lesion is no stand-in for one that failed.
    lesions = [r for r in measurement.readings if reasons[r.segment] in (None, model)]
    largest = max(lesions, key=lambda reading: reading.size, default=None)
    context = Context()
    if largest and largest.measured:
        chart = chart.with_sides(reading.segment.side for reading in lesions)
        side, scanned = largest.segment.side, largest.measured.scanned
        context = context_of(chart, side, scanned, settings.clinical_days)
    findings = []
    for reading in measurement.readings:
        finding = Finding(reading.segment, reading.measured)
        if reason := reading.refusal or reasons[reading.segment]:
            findings.append(replace(finding, reason=reason))
        elif active and reading is largest and reading.measured:
            findings.append(_predict(finding, reading.measured, active, context, settings))
        else:
            findings.append(replace(finding, reason=eligibility.not_the_largest()))
    chosen = next((f for f in findings if largest and f.segment == largest.segment), None)
    return Analysis(measurement, active, tuple(findings), chosen, context, settings.all_features)


def _why_not(
    reading: SegmentMeasurement, model: Model | Refusal, settings: Settings
) -> Refusal | None:
    if not eligibility.is_lesion(reading.segment, settings):
        return eligibility.not_a_lesion(reading.segment)
    if isinstance(model, Refusal):
        return model
    return eligibility.in_other_organ(reading.segment, model.manifest)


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
        eligibility.check_images(measured.acquisition, manifest)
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
