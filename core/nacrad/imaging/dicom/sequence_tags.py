"""This module reads what a header says of a slice's sequence and time. All of it is optional."""

import math
import re
from typing import Any

from pydicom import Dataset

from nacrad.imaging.dicom import files as dicom
from nacrad.imaging.dicom.contrast import ENHANCED, contrast_of
from nacrad.imaging.dicom.frames import Frame


def of_study(header: Dataset) -> dict[str, Any]:
    """Return the fields of `Slice` that describe the study."""
    return {
        "study_date": dicom.optional_text(header, "StudyDate"),
        "study_description": dicom.optional_text(header, "StudyDescription"),
    }


def of_mr(header: Dataset, frame: Frame) -> dict[str, Any]:
    """Return the fields of `Slice` that describe an MR sequence."""
    content = frame.group("FrameContentSequence")
    if content is header:
        phase = _number(header, "TemporalPositionIdentifier")
        clock = dicom.optional_text(header, "AcquisitionTime") or dicom.optional_text(
            header, "ContentTime"
        )
    else:
        phase = _number(content, "TemporalPositionIndex")
        clock = dicom.optional_text(content, "FrameAcquisitionDateTime")[8:]
        clock = clock or dicom.optional_text(header, "AcquisitionDateTime")[8:]
    return {
        "description": dicom.optional_text(header, "SeriesDescription")
        or dicom.optional_text(header, "ProtocolName"),
        "image_type": dicom.optional_text(header, "ImageType"),
        "echo": dicom.optional_text(header, "EchoNumbers"),
        "names_agent": contrast_of(header, frame) == ENHANCED,
        "series_number": _number(header, "SeriesNumber"),
        "acquisition_number": _number(header, "AcquisitionNumber"),
        "instance_number": _number(header, "InstanceNumber"),
        "temporal_position": phase,
        "temporal_positions": _number(header, "NumberOfTemporalPositions"),
        "trigger_time": _number(header, "TriggerTime"),
        "time_of_day": _seconds(clock),
    }


def _number(dataset: Dataset, keyword: str) -> float | None:
    try:
        value = float(dicom.optional_text(dataset, keyword))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _seconds(clock: str) -> float | None:
    found = re.match(r"(\d\d):?(\d\d):?(\d\d(?:\.\d+)?)?", clock)
    return int(found[1]) * 3600 + int(found[2]) * 60 + float(found[3] or 0) if found else None
