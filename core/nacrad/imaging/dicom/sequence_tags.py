"""This module reads what a header says of a slice's sequence and time. All of it is optional."""

import math
import re
from typing import Any

from pydicom import Dataset

from nacrad.imaging.dicom import files as dicom

_NO_AGENT = {"", "NO", "NONE", "N/A", "NATIVE", "NON-CONTRAST", "UNENHANCED"}


def names_agent(dataset: Dataset) -> bool:
    return _text(dataset, "ContrastBolusAgent").upper() not in _NO_AGENT


def of_study(header: Dataset) -> dict[str, Any]:
    """Return the fields of `Slice` that describe the study."""
    return {
        "study_date": _text(header, "StudyDate"),
        "study_description": _text(header, "StudyDescription"),
    }


def of_mr(header: Dataset, content: Dataset) -> dict[str, Any]:
    """Return the fields of `Slice` that describe an MR sequence.

    `content` is a frame's content group, or the header itself for a single-frame image.
    """
    if content is header:
        phase = _number(header, "TemporalPositionIdentifier")
        clock = _text(header, "AcquisitionTime") or _text(header, "ContentTime")
    else:
        phase = _number(content, "TemporalPositionIndex")
        clock = _text(content, "FrameAcquisitionDateTime")[8:]
        clock = clock or _text(header, "AcquisitionDateTime")[8:]
    return {
        "description": _text(header, "SeriesDescription") or _text(header, "ProtocolName"),
        "image_type": _text(header, "ImageType"),
        "echo": _text(header, "EchoNumbers"),
        "names_agent": names_agent(header),
        "series_number": _number(header, "SeriesNumber"),
        "acquisition_number": _number(header, "AcquisitionNumber"),
        "instance_number": _number(header, "InstanceNumber"),
        "temporal_position": phase,
        "temporal_positions": _number(header, "NumberOfTemporalPositions"),
        "trigger_time": _number(header, "TriggerTime"),
        "time_of_day": _seconds(clock),
    }


def _text(dataset: Dataset, keyword: str) -> str:
    try:
        # Lone surrogates are replaced, because JSON cannot hold them.
        return dicom.text(dataset, keyword)[:256].encode(errors="replace").decode()
    except Exception:  # pydicom raises many types, and most uses of the slice need none of this.
        return ""


def _number(dataset: Dataset, keyword: str) -> float | None:
    try:
        value = float(_text(dataset, keyword))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _seconds(clock: str) -> float | None:
    found = re.match(r"(\d\d):?(\d\d):?(\d\d(?:\.\d+)?)?", clock)
    return int(found[1]) * 3600 + int(found[2]) * 60 + float(found[3] or 0) if found else None
