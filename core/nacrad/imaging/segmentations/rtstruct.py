"""This module reads an RTSTRUCT."""

import numpy as np
from pydicom import Dataset

from nacrad.imaging.dicom import files as dicom
from nacrad.imaging.segmentations import outlines
from nacrad.imaging.segmentations.outlines import Contour, Segmentation
from nacrad.imaging.segmentations.segments import Segment
from nacrad.refusal import Refusal

MAX_POINTS = 10_000_000
_CONTOUR_DATA = 0x30060050


def _series(header: Dataset) -> list[Dataset]:
    return [
        series
        for frame in header.get("ReferencedFrameOfReferenceSequence") or ()
        for study in frame.get("RTReferencedStudySequence") or ()
        for series in study.get("RTReferencedSeriesSequence") or ()
    ]


def series_uids(header: Dataset) -> frozenset[str]:
    return outlines.uids_in(_series(header), "SeriesInstanceUID")


def frame_uid(header: Dataset) -> str:
    found = outlines.uids_in(header.StructureSetROISequence, "ReferencedFrameOfReferenceUID")
    if len(found) > 1:
        raise Refusal(
            "ambiguous-images",
            "The structures lie in several frames of reference.",
            "Export those of one series.",
        )
    return min(found, default="")


def read(dataset: Dataset) -> Segmentation:
    outlines.check_segment_count(dataset.StructureSetROISequence)
    observed = {int(o.ReferencedROINumber): o for o in dataset.get("RTROIObservationsSequence", ())}
    closed: dict[int, list[Dataset]] = {}
    for roi in dataset.ROIContourSequence:
        closed.setdefault(int(roi.ReferencedROINumber), []).extend(
            contour
            for contour in roi.get("ContourSequence") or ()
            if dicom.text(contour, "ContourGeometricType").startswith("CLOSED")
        )
    contours = [contour for group in closed.values() for contour in group]
    if sum(int(contour.NumberOfContourPoints) for contour in contours) > MAX_POINTS:
        raise Refusal(
            "too-large", f"It has over {MAX_POINTS:,} contour points.", "Export the lesions alone."
        )
    drawn_on, in_series = (
        [image for item in items for image in item.get("ContourImageSequence") or ()]
        for items in (contours, _series(dataset))
    )
    outlines.check_source_kind(drawn_on + in_series)
    segments = [
        Segment.of_roi(roi, observed.get(int(roi.ROINumber), Dataset()))
        for roi in dataset.StructureSetROISequence
    ]
    if len({segment.number for segment in segments}) != len(segments):
        raise dicom.unreadable("The structures do not each have their own number.")
    return Segmentation(
        patient_id=dicom.text(dataset, "PatientID"),
        patient_key=dicom.patient_key(dataset),
        frame_uid=frame_uid(dataset),
        series_uids=series_uids(dataset),
        listed_uids=outlines.uids_in(drawn_on + in_series),
        drawn_on=outlines.frames_in(drawn_on),
        # Points, lines and unused names are not segments.
        outlines={
            s: list(map(_contour, closed[s.number])) for s in segments if closed.get(s.number)
        },
        may_be_stale=True,
    )


def _contour(item: Dataset) -> Contour:
    # The bytes are parsed here. pydicom makes an object of each number, and is forty times slower.
    value = item.get_item(_CONTOUR_DATA).value
    points = np.array(
        value.strip(b" \0").split(b"\\") if isinstance(value, bytes) else value, float
    )
    if len(points) != 3 * int(item.NumberOfContourPoints) or not np.abs(points).max() < 1e6:
        raise dicom.unreadable("A contour does not have the points that it states.")
    return Contour(points.reshape(-1, 3), "XOR" in item.ContourGeometricType)
