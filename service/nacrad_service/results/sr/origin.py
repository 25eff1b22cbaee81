"""The report and the card say with these attributes what made them."""

import re
from typing import Any

import highdicom as hd

from nacrad import __version__
from nacrad_service.analysis.findings import Analysis
from nacrad_service.results.sr import concepts

_OUTCOMES = {"predicted": "prediction", "measured": "measurement", "refused": "refusal"}


def origin(analysis: Analysis, form: str) -> dict[str, Any]:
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
    description = f"nacrad {_OUTCOMES[analysis.outcome]} {form}, research use only"
    return {
        "series_description": f"DEMO {description}" if analysis.is_demo else description,
        "instance_number": 1,
        "manufacturer": "nacrad",
        "manufacturer_model_name": "nacrad",
        "software_versions": __version__,
        "specific_character_set": "ISO_IR 192",
        "contributing_equipment": equipment or None,
    }


def _long_string(text: str) -> str:
    return re.sub(r"[^ -\[\]-~]", "?", text)[:64]
