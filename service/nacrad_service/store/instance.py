"""The service notes these facts of a received object, so as not to parse its file again."""

import zlib
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter
from pydicom import Dataset

from nacrad import Refusal, __version__
from nacrad.imaging.dicom import files as dicom
from nacrad.imaging.dicom.slices import Slice, read_slices, slices_of
from nacrad.imaging.segmentations import reading as segmentation
from nacrad.uids import derived_uid

_SLICES = TypeAdapter(list[Slice])
# Slices noted by another release may mean something else, and are read anew.
_RELEASE = f"{__version__}:{zlib.crc32(str([f.name for f in fields(Slice)]).encode()):08x}"
_LONGEST_TEXT = 1024


@dataclass(frozen=True)
class Subject:
    """A subject is the patient and the study that an object belongs to."""

    study_uid: str
    patient_id: str
    issuer: str
    patient_name: str
    accession: str
    study_date: str

    @classmethod
    def of(cls, header: Dataset) -> "Subject":
        keys = "IssuerOfPatientID", "PatientName", "AccessionNumber", "StudyDate"
        found = dicom.text(header, "StudyInstanceUID"), dicom.patient_key(header)
        texts = (*found, *(dicom.text(header, key) for key in keys))
        return cls(*(text[:_LONGEST_TEXT].encode(errors="replace").decode() for text in texts))


@dataclass(frozen=True)
class Source:
    """A source says where a segmentation's images are, and which segmentation it may correct."""

    source_key: str = ""
    source_is_series: bool = True
    source_study: str = ""
    correction_key: str = ""  # alike for one patient's, on the same images, with the same labels
    made: str = ""  # which of two is the later
    derived_from: str = ""  # segmentations, with spaces between

    @classmethod
    def of(cls, header: Dataset) -> "Source":
        key = segmentation.source_key(header)
        segments = header.get("SegmentSequence") or header.get("StructureSetROISequence") or ()
        labels = sorted(
            [dicom.text(item, k) for k in ("SegmentLabel", "ROIName", "TrackingID")]
            for item in segments
        )
        earlier = [
            dicom.text(item, "ReferencedSOPInstanceUID")
            for keyword in ("SourceInstanceSequence", "PredecessorStructureSetSequence")
            for item in header.get(keyword) or ()
        ]
        day, time = (
            dicom.text(header, f"Content{part}") or dicom.text(header, f"StructureSet{part}")
            for part in ("Date", "Time")
        )
        return cls(
            key,
            bool(segmentation.source_series_uid(header)),
            segmentation.source_study_uid(header)[: dicom.MAX_UID_LENGTH],
            derived_uid(dicom.patient_key(header), key, labels),
            f"{day:0>8.8} {time:0<6.13} {dicom.text(header, 'InstanceNumber'):0>12.12}",
            " ".join(earlier)[:_LONGEST_TEXT],
        )


@dataclass(frozen=True)
class Instance:
    uid: str
    series_uid: str
    kind: Literal["image", "segmentation", "scout"]
    subject: Subject
    frame_uid: str = ""  # of an image
    header: str | None = None
    source: Source = Source()  # of a segmentation

    @classmethod
    def of(cls, header: Dataset) -> "Instance":
        # Two of these become file names.
        own, series, _ = (
            dicom.uid_of(header, f"{level}InstanceUID") for level in ("SOP", "Series", "Study")
        )
        subject = Subject.of(header)
        if segmentation.is_segmentation(header):
            return cls(own, series, "segmentation", subject, source=Source.of(header))
        try:
            slices = slices_of(header, Path())
        except Refusal:
            # A projection or a saved screen is part of no volume, and no reason to fail a transfer.
            if "DERIVED" not in dicom.text(header, "ImageType"):
                raise
            slices = []
        noted = _RELEASE + _SLICES.dump_json(slices).decode()
        # A segmentation may list a scout, so its header is noted all the same.
        if all(image.is_localizer for image in slices):
            return cls(own, series, "scout", subject, header=noted)
        return cls(own, series, "image", subject, slices[0].frame_uid, noted)


def noted_slices(path: Path, header: str | None) -> list[Slice]:
    """Return an image's slices. A file that has gone bad has none, so its case lacks them."""
    if header and header.startswith(_RELEASE):
        slices = _SLICES.validate_json(header.removeprefix(_RELEASE))
        return [replace(image, path=path) for image in slices]
    try:
        return read_slices(path)
    except Refusal:
        return []
