"""This module reads a report back as text, from the DICOM object alone. It only counts features."""

from collections.abc import Iterator

from pydicom import Dataset

from nacrad.bundle.servable import PHANTOM_NOTICE
from nacrad_service.results.sr import concepts

_UNITS = {"1": "", "[hnsf'U]": " HU", "a": " years"}


def describe(report: Dataset) -> str:
    """A demo's notice is moved to the top, as a terminal has no banner or series description."""
    return "\n".join(sorted(_lines(report, ""), key=lambda line: line != PHANTOM_NOTICE))


def _lines(container: Dataset, indent: str) -> Iterator[str]:
    features, past_mean = 0, False
    for item in container.get("ContentSequence", ()):
        name = item.ConceptNameCodeSequence[0]
        code = name.get("CodeValue")
        details = [_value(child) for child in item.get("ContentSequence", ()) if _is_detail(child)]
        if item.ValueType == "CONTAINER":
            yield from _lines(item, "  " if name.CodeMeaning == "Measurement Group" else indent)
        elif code == concepts.COMMENT.value and indent:
            continue  # A group's caption only repeats its items.
        elif code in (concepts.TRACKING_ID.value, concepts.COMMENT.value):
            yield item.TextValue
        elif item.ValueType in ("NUM", "TEXT") and past_mean and not item.get("ContentSequence"):
            features += 1
        elif item.ValueType in ("TEXT", "NUM", "CODE") and (indent or item.ValueType == "TEXT"):
            if item.RelationshipType != "HAS OBS CONTEXT":
                detail = f" ({', '.join(details)})" if details else ""
                yield f"{indent}{name.CodeMeaning}: {_value(item)}{detail}"
            past_mean |= code in (concept.value for concept in concepts.INTENSITY.values())
    if features:
        yield f"{indent}Features: {features}"


def _is_detail(item: Dataset) -> bool:
    shown = concepts.SOURCE, concepts.LATERALITY, concepts.DERIVATION
    return item.ConceptNameCodeSequence[0].get("CodeValue") in (code.value for code in shown)


def _value(item: Dataset) -> str:
    if item.ValueType != "NUM":
        return str(item.get("TextValue") or item.ConceptCodeSequence[0].CodeMeaning)
    measured = item.MeasuredValueSequence[0]
    unit, number = measured.MeasurementUnitsCodeSequence[0].CodeValue, float(measured.NumericValue)
    digits = 0 if number.is_integer() else 3 if unit == "1" else 1
    return f"{number:.{digits}f}{_UNITS.get(unit, f' {unit}')}"
