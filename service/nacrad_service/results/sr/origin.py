"""The report and the card say with these attributes what made them, and when."""

import re
from typing import Any

import highdicom as hd
from pydicom import Dataset

from nacrad import __version__
from nacrad_service.analysis.findings import Analysis
from nacrad_service.results.heading import Heading
from nacrad_service.results.sr import concepts

_FIRST_SERIES_NUMBERS = {"report": 9001, "card": 9002}
_TIMES = (
    ("SeriesDate", "SeriesTime"),
    ("ContentDate", "ContentTime"),
    ("InstanceCreationDate", "InstanceCreationTime"),
)


def origin(analysis: Analysis, heading: Heading, form: str) -> dict[str, Any]:
    """Return the attributes as arguments for highdicom's constructors."""
    equipment = []
    if (measured := analysis.measured()) and (scanner := measured[0][1].acquisition).manufacturer:
        equipment.append(
            hd.ContributingEquipment(
                _long_string(scanner.manufacturer),
                concepts.ACQUISITION_EQUIPMENT,
                manufacturer_model_name=_long_string(scanner.model_name) or None,
            )
        )
    if model := analysis.model:
        equipment.append(
            hd.ContributingEquipment(
                "nacrad",
                concepts.PROCESSING_ALGORITHM,
                manufacturer_model_name=_long_string(model.manifest.name),
                software_versions=_long_string(model.manifest.version),
                contribution_description=f"Model bundle, SHA-256 {model.checksum}",
            )
        )
    return {
        "series_description": heading.description(form),
        "series_number": _FIRST_SERIES_NUMBERS[form] + 2 * (heading.edition.number - 1),
        "instance_number": 1,
        "manufacturer": "nacrad",
        "manufacturer_model_name": "nacrad",
        "software_versions": __version__,
        "specific_character_set": "ISO_IR 192",
        "contributing_equipment": equipment or None,
    }


def stamp_time(dataset: Dataset, heading: Heading) -> None:
    """Date the object by its edition. highdicom has dated it by the clock."""
    for date, time in _TIMES:
        setattr(dataset, date, f"{heading.made:%Y%m%d}")
        setattr(dataset, time, f"{heading.made:%H%M%S.%f}")
    if "DateOfSecondaryCapture" in dataset:
        dataset.DateOfSecondaryCapture = dataset.ContentDate
        dataset.TimeOfSecondaryCapture = dataset.ContentTime


def _long_string(text: str) -> str:
    return re.sub(r"[^ -\[\]-~]", "?", text)[:64]
