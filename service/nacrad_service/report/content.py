"""The report's content tree, by template TID 1500."""

import re
from collections.abc import Iterable, Iterator
from typing import cast

from highdicom import sr
from pydicom.sr.coding import Code

from nacrad import Refusal, __version__
from nacrad.bundle.model import Model, Prediction
from nacrad.bundle.serving import PHANTOM_NOTICE, RESEARCH_USE
from nacrad.imaging import segments
from nacrad.uids import derived_uid
from nacrad_service.findings import Analysis, Finding, Measured
from nacrad_service.report import concepts
from nacrad_service.report.identity import Reference

_CONTAINS = sr.RelationshipTypeValues.CONTAINS


def content_tree(analysis: Analysis, seg: Reference) -> sr.ContainerContentItem:
    # The lesion with the prediction comes first.
    findings = sorted(analysis.findings, key=lambda finding: finding.prediction is None)
    measured = [(finding, finding.measured) for finding in findings if finding.measured]
    modality = measured[0][1].acquisition.modality if measured else None
    device = sr.DeviceObserverIdentifyingAttributes(
        uid=derived_uid("device", __version__), name="nacrad", model_name=f"nacrad {__version__}"
    )
    items: list[sr.ContentItem] = [
        *sr.LanguageOfContentItemAndDescendants(sr.CodedConcept("en", "RFC5646", "English")),
        *sr.ObserverContext(sr.CodedConcept.from_code(concepts.DEVICE), device),
        sr.CodeContentItem(
            concepts.PROCEDURE,
            concepts.PROCEDURES[modality],
            sr.RelationshipTypeValues.HAS_CONCEPT_MOD,
        ),
    ]
    if analysis.is_demo:
        items.append(_text(concepts.COMMENT, PHANTOM_NOTICE))
    if measured:
        groups = (_group(analysis, finding, values, seg) for finding, values in measured)
        items.append(_container(concepts.MEASUREMENTS, groups))
    remarks = [_text(concepts.REFUSAL, refusal) for refusal in analysis.refusals()]
    items.append(
        _container(concepts.EVALUATIONS, [*remarks, _text(concepts.COMMENT, RESEARCH_USE)])
    )
    root = sr.ContainerContentItem(concepts.REPORT, is_content_continuous=False, template_id="1500")
    root.ContentSequence = sr.ContentSequence(items)
    return root


def _container(name: Code, items: Iterable[sr.ContentItem]) -> sr.ContainerContentItem:
    container = sr.ContainerContentItem(name, False, relationship_type=_CONTAINS)
    container.ContentSequence = sr.ContentSequence(list(items))
    return container


def _printable(text: object) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(text)).strip()


def _text(name: Code, value: str | Refusal) -> sr.TextContentItem:
    return sr.TextContentItem(name, _printable(value), _CONTAINS)


def _code(code: segments.Code | None) -> Code | None:
    """The SEG's own code, unless it would make the report invalid."""
    valid = code and re.fullmatch(
        r"[ -\[\]-~]{1,16}\n[ -\[\]-~]{1,16}\n[^\x00-\x1f\\]{1,64}",
        f"{code.value}\n{code.scheme}\n{code.meaning}",
    )
    return Code(code.value, code.scheme, code.meaning) if code and valid else None


def _group(
    analysis: Analysis, finding: Finding, measured: Measured, seg: Reference
) -> sr.ContentItem:
    segment, modality = finding.segment, measured.acquisition.modality
    numbers = [
        sr.Measurement(concepts.VOLUME, measured.volume, concepts.MM3),
        sr.Measurement(concepts.DIAMETER, measured.diameter, concepts.MM),
        sr.Measurement(
            concepts.INTENSITY[modality],
            measured.mean,
            concepts.INTENSITY_UNITS[modality],
            derivation=concepts.MEAN,
        ),
    ]
    remarks = [_text(concepts.NO_PREDICTION, finding.reason)] if finding.reason else []
    if finding.prediction and analysis.model:
        numbers[:0] = _prediction_numbers(finding.prediction, analysis.model)
        remarks += _prediction_words(finding.prediction, analysis.model, analysis)
    tracked = segment.tracking_id and re.fullmatch(r"[\d.]{1,64}", segment.tracking_uid)
    name = _printable(segment.tracking_id if tracked else segment.label)
    site = _code(segment.region)
    group = sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(
            segment.tracking_uid if tracked else derived_uid(seg.instance, segment.number),
            name or f"Segment {segment.number}",
        ),
        referenced_segment=sr.ReferencedSegment(
            seg.sop_class,
            seg.instance,
            segment.number,
            source_series=sr.SourceSeriesForSegmentation(measured.slices[0].series_uid),
        ),
        finding_type=_code(segment.type),
        finding_sites=[sr.FindingSite(site)] if site else None,
        measurements=numbers,
    )[0]
    group.ContentSequence.extend(remarks)
    return cast(sr.ContentItem, group)


def _prediction_numbers(prediction: Prediction, model: Model) -> list[sr.Measurement]:
    variant = prediction.variant
    algorithm = sr.AlgorithmIdentification(
        model.manifest.name,
        model.manifest.version,
        [f"variant={variant.name}", f"sha256={model.checksum}"],
    )
    return [
        sr.Measurement(
            concepts.PROBABILITY, prediction.probability, concepts.NO_UNITS, algorithm_id=algorithm
        ),
        sr.Measurement(concepts.THRESHOLD, variant.threshold, concepts.NO_UNITS),
        sr.Measurement(concepts.BASE_RATE, variant.base_rate, concepts.NO_UNITS),
    ]


def _prediction_words(
    prediction: Prediction, model: Model, analysis: Analysis
) -> Iterator[sr.TextContentItem]:
    manifest, variant = model.manifest, prediction.variant
    called = manifest.positive_class if prediction.is_positive else manifest.negative_class
    yield _text(concepts.ENDPOINT, manifest.endpoint or "")
    yield _text(concepts.CLASS, called)
    yield _text(
        concepts.MODEL,
        f"{manifest.name}, version {manifest.version}, {variant.name} variant "
        f"(cross-validated AUC {variant.validation.auc:.2f})",
    )
    for item in variant.inputs:
        if item.source == "clinical":
            variable = manifest.variables[item.name]
            source = "supplied" if item.name in analysis.clinical else "from the images"
            value = variable.show(prediction.inputs[item.name])
            yield _text(concepts.CLINICAL, f"{variable.description}: {value} ({source})")
    if not variant.validation.beats_chance:
        yield _text(concepts.CAVEAT, "This variant did no better than chance in validation.")
    if unusual := prediction.unusual_inputs():
        counts = f"{len(unusual)} of {len(variant.inputs)}"
        yield _text(concepts.CAVEAT, f"Inputs outside the range seen in training: {counts}.")
