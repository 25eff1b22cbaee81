"""A report read back as text, from the DICOM object alone."""

from collections.abc import Iterator

from pydicom import Dataset

from nacrad_service.report import concepts

_UNITS = {"1": "", "[hnsf'U]": " HU"}


def describe(report: Dataset) -> str:
    return "\n".join(_lines(report, ""))


def _lines(container: Dataset, indent: str) -> Iterator[str]:
    for item in container.get("ContentSequence", ()):
        name = item.ConceptNameCodeSequence[0]
        if item.ValueType == "CONTAINER":
            is_group = name.CodeMeaning == "Measurement Group"
            yield from _lines(item, "  " if is_group else indent)
        elif name.CodeValue in (concepts.TRACKING_ID.value, concepts.COMMENT.value):
            yield item.TextValue
        elif item.ValueType == "TEXT" and item.RelationshipType == "CONTAINS":
            yield f"{indent}{name.CodeMeaning}: {item.TextValue}"
        elif item.ValueType == "NUM":
            measured = item.MeasuredValueSequence[0]
            unit = measured.MeasurementUnitsCodeSequence[0].CodeValue
            number = f"{float(measured.NumericValue):.{3 if unit == '1' else 1}f}"
            yield f"{indent}{name.CodeMeaning}: {number}{_UNITS.get(unit, f' {unit}')}"
