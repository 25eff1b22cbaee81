"""These columns describe a lesion beside its features.

`nacrad extract` and `nacrad cases export` write them, and `nacrad train` understands them.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from nacrad.features.parameters import names
from nacrad.tables.table import Row

if TYPE_CHECKING:
    from nacrad.imaging.placement.acquisition import Acquisition
    from nacrad.imaging.segmentations.segments import Segment

PATIENT = "patient_id"
# What other tables call it.
IDS = (PATIENT, "id", "pid", "patient", "subject_id", "subject", "case_id", "mrn")
SEGMENTATION = "segmentation"
SEGMENT = "segment_number"
STUDY = "study_uid"
IS_TUMOUR = "is_tumour"
SITE = "body_site"
MODALITY = "modality"
MANUFACTURER = "manufacturer"
IMAGE_KIND = "image_kind"
CONTRAST = "contrast"
KERNEL = "kernel"
LOSSY = "lossy"
ORIENTATION = "orientation"
SPACING = ("spacing_x", "spacing_y", "spacing_z")
# In mm3. Only where no feature gives the volume, by which a patient's largest lesion is chosen.
VOLUME = "lesion_volume"
# Only where it is so. The refused lesion has no row, yet it stands for the patient.
LARGER_REFUSED = "larger_lesion_refused"
# Of the same lesion after treatment.
LATER_STUDY = "later_study_uid"
LATER_SEGMENTATION = "later_segmentation"
LATER_SEGMENT = "later_segment_number"
# In each row, so that the parameters survive whatever the table is joined with or saved as.
PARAMETERS = "extraction_parameters"


def yes_or_no(value: bool) -> str:
    return "yes" if value else "no"


def of_segment(segment: "Segment", is_lesion: bool) -> Row:
    return {IS_TUMOUR: yes_or_no(is_lesion), SITE: segment.site or ""}


def of_acquisition(acquisition: "Acquisition") -> Row:
    return {
        MODALITY: acquisition.modality,
        MANUFACTURER: acquisition.manufacturer,
        IMAGE_KIND: acquisition.kind,
        CONTRAST: acquisition.contrast,
        KERNEL: acquisition.kernel,
        LOSSY: yes_or_no(acquisition.lossy),
    }


def of_measurement(
    orientation: str,
    spacing: Sequence[float],
    volume: float,
    parameters: Mapping[str, Any],
    features: Mapping[str, float],
) -> Row:
    """Return the features, after the grid and the parameters that they were measured with."""
    row: Row = {ORIENTATION: orientation}
    row |= {name: round(mm, 6) for name, mm in zip(SPACING, spacing, strict=True)}
    if names.VOLUME not in features:
        row[VOLUME] = round(volume, 6)
    return {**row, PARAMETERS: json.dumps(parameters), **features}


def features_last(header: Iterable[str]) -> list[str]:
    return sorted(header, key=lambda name: names.parse(name) is not None)
