"""This module reads an RTSTRUCT."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydicom import Dataset

from nacrad.imaging.dicom import files as dicom
from nacrad.imaging.segmentations import outlines
from nacrad.imaging.segmentations.outlines import Contour, Segmentation
from nacrad.imaging.segmentations.segments import Segment
from nacrad.refusal import Refusal

# The report repeats the contours, which takes more time and memory than measuring them.
MAX_CONTOURS, MAX_POINTS = 30_000, 4_000_000
_CONTOUR_DATA = 0x30060050


def _studies(header: Dataset) -> list[Dataset]:
    return [
        study
        for frame in header.get("ReferencedFrameOfReferenceSequence") or ()
        for study in frame.get("RTReferencedStudySequence") or ()
    ]


def _series(header: Dataset) -> list[Dataset]:
    return [
        series
        for study in _studies(header)
        for series in study.get("RTReferencedSeriesSequence") or ()
    ]


def _images(items: Sequence[Dataset]) -> list[Dataset]:
    return [image for item in items for image in item.get("ContourImageSequence") or ()]


def study_uid(header: Dataset) -> str:
    """Return the study that the structures refer to, or an empty string unless there is one."""
    studies = _studies(header)
    with_series = [study for study in studies if study.get("RTReferencedSeriesSequence")]
    found = outlines.uids_in(with_series or studies)
    return min(found) if len(found) == 1 else ""


def image_uids(header: Dataset) -> frozenset[str]:
    return outlines.uids_in(_images([c for group in _closed(header).values() for c in group]))


def series_uids(header: Dataset) -> frozenset[str]:
    return outlines.uids_in(_series(header), "SeriesInstanceUID")


def frame_uid(header: Dataset) -> str:
    found = outlines.uids_in(header.StructureSetROISequence, "ReferencedFrameOfReferenceUID")
    if len(found) > 1:
        raise Refusal(
            "ambiguous-images",
            "The structures were drawn on several scans, with different frames of reference.",
            "Export the structures of one series alone.",
        )
    return min(found, default="")


def read(dataset: Dataset) -> Segmentation:
    outlines.check_segment_count(dataset.StructureSetROISequence)
    closed = _closed(dataset)
    contours = [contour for group in closed.values() for contour in group]
    if not contours:
        raise Refusal(
            "empty-segment",
            "The structure set has no closed contour.",
            "Outline the lesion with closed contours. Points and open lines enclose nothing.",
        )
    if len(contours) > MAX_CONTOURS or sum(map(_point_count, contours)) > MAX_POINTS:
        raise Refusal(
            "too-large",
            f"The structure set has over {MAX_CONTOURS:,} contours or {MAX_POINTS:,} points.",
            "Export the lesions alone.",
        )
    drawn_on, in_series = _images(contours), _images(_series(dataset))
    outlines.check_source_kind(drawn_on + in_series)
    # Points, lines and unused names are not segments.
    found = {
        segment: list(map(_contour, closed[segment.number]))
        for segment in _segments(dataset)
        if closed.get(segment.number)
    }
    return Segmentation(
        patient_id=dicom.text(dataset, "PatientID"),
        patient_key=dicom.patient_key(dataset),
        frame_uid=frame_uid(dataset),
        series_uids=series_uids(dataset),
        listed_uids=outlines.uids_in(drawn_on + in_series),
        drawn_on=outlines.frames_in(drawn_on),
        outlines={segment: list(filter(None, parts)) for segment, parts in found.items()},
        may_be_stale=True,
        damaged={segment: _damaged() for segment, parts in found.items() if not all(parts)},
    )


def _segments(dataset: Dataset) -> list[Segment]:
    observed = {int(o.ReferencedROINumber): o for o in dataset.get("RTROIObservationsSequence", ())}
    segments = [
        Segment.of_roi(roi, observed.get(int(roi.ROINumber), Dataset()), dataset)
        for roi in dataset.StructureSetROISequence
    ]
    if len({segment.number for segment in segments}) != len(segments):
        raise dicom.unreadable("The structures do not each have their own number.")
    return segments


def _closed(dataset: Dataset) -> dict[int, list[Dataset]]:
    """Return the closed contours of each structure, by its number."""
    closed: dict[int, list[Dataset]] = {}
    for roi in dataset.ROIContourSequence:
        closed.setdefault(int(roi.ReferencedROINumber), []).extend(
            contour
            for contour in roi.get("ContourSequence") or ()
            if dicom.text(contour, "ContourGeometricType").startswith("CLOSED")
        )
    return closed


def _damaged() -> Refusal:
    return Refusal(
        "unreadable-file",
        "A contour of the structure does not have the points that it states.",
        "Draw that structure again, or export it again from its source.",
    )


def _coordinates(item: Dataset) -> Any:
    """Return a contour's data, as bytes if pydicom has not parsed it."""
    return (item.get_item(_CONTOUR_DATA).value if _CONTOUR_DATA in item else None) or b""


def _point_count(item: Dataset) -> int:
    value = _coordinates(item)
    return int(value.count(b"\\") + 1 if isinstance(value, bytes) else np.size(value)) // 3


def _contour(item: Dataset) -> Contour | None:
    """Return the contour, or None if it is damaged."""
    # The bytes are parsed here. pydicom makes an object of each number, and is forty times slower.
    value = _coordinates(item)
    try:
        numbers = value.strip(b" \0").split(b"\\") if isinstance(value, bytes) else value
        points = np.array(numbers, float).reshape(-1, 3)
        stated = int(item.get("NumberOfContourPoints", -1))
    except (ValueError, TypeError, OverflowError):
        return None
    if len(points) != stated or not np.abs(points).max() < 1e6:
        return None
    return Contour(points, "XOR" in item.ContourGeometricType, outlines.frames_in(_images([item])))
