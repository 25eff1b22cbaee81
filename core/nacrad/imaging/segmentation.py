"""A DICOM SEG: its segments, what it refers to, and each frame's pixels in patient space."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid
from pydicom.pixels.utils import iter_pixels

from nacrad.imaging import dicom
from nacrad.imaging.plane import Plane
from nacrad.imaging.segments import Segment
from nacrad.imaging.slices import MODALITIES
from nacrad.imaging.volume import Array, Region, empty_segment
from nacrad.refusal import Refusal

LABEL_MAP_STORAGE = uid.UID("1.2.840.10008.5.1.4.1.1.66.7")
SOP_CLASSES = (uid.SegmentationStorage, LABEL_MAP_STORAGE)
MAX_SEGMENTS = 256
MAX_FRAMES = 50_000


@dataclass(frozen=True)
class Patch:
    """A segment's pixels in one frame."""

    plane: Plane
    pixels: Region  # one plane deep


@dataclass(frozen=True)
class Segmentation:
    patient_id: str
    patient_key: str
    frame_uid: str
    series_uids: frozenset[str]
    listed_uids: frozenset[str]  # every image that it refers to
    derived_uids: frozenset[str]  # those that its frames were drawn on
    slice_spacing: float | None
    slice_thickness: float | None
    patches: dict[Segment, list[Patch]]


def source_key(header: Dataset) -> str:
    """The UID that the SEG's images carry: of their series, or else of their frame of reference."""
    series = _series_uids(header)
    return next(iter(series)) if len(series) == 1 else dicom.text(header, "FrameOfReferenceUID")


def read_segmentation(path: Path) -> Segmentation:
    with dicom.reading("The segmentation"):
        dataset = dicom.read(path, pixels=True)
        count = int(dataset.get("NumberOfFrames") or 1)
        if count > MAX_FRAMES or len(dataset.SegmentSequence) > MAX_SEGMENTS:
            raise Refusal(
                "too-large",
                f"The segmentation has over {MAX_SEGMENTS} segments or {MAX_FRAMES:,} frames.",
                "Export the lesions alone.",
            )
        shared = (dataset.get("SharedFunctionalGroupsSequence") or [Dataset()])[0]
        frames = [_Frame(own, shared) for own in dataset.PerFrameFunctionalGroupsSequence]
        if len(frames) != count:
            raise dicom.unreadable("The segmentation does not describe each of its frames.")
        derived = [
            source
            for frame in frames
            for source in frame.group("DerivationImageSequence").get("SourceImageSequence") or ()
        ]
        listed = derived + [
            instance
            for series in dataset.get("ReferencedSeriesSequence") or ()
            for instance in series.get("ReferencedInstanceSequence") or ()
        ]
        _check_source_kind(listed)
        measures = frames[0].group("PixelMeasuresSequence")
        spacing = dicom.optional_number(measures, "SpacingBetweenSlices")
        return Segmentation(
            patient_id=dicom.text(dataset, "PatientID"),
            patient_key=dicom.patient_key(dataset),
            frame_uid=dicom.text(dataset, "FrameOfReferenceUID"),
            series_uids=_series_uids(dataset),
            listed_uids=_uids(listed, "ReferencedSOPInstanceUID"),
            derived_uids=_uids(derived, "ReferencedSOPInstanceUID"),
            slice_spacing=abs(spacing) if spacing else None,
            slice_thickness=dicom.optional_number(measures, "SliceThickness"),
            patches=_patches(dataset, frames),
        )


@dataclass(frozen=True)
class _Frame:
    own: Dataset
    shared: Dataset

    def group(self, keyword: str) -> Dataset:
        items: list[Dataset] = self.own.get(keyword) or self.shared.get(keyword) or [Dataset()]
        return items[0]

    def plane(self) -> Plane:
        return Plane(
            dicom.numbers(self.group("PlanePositionSequence"), "ImagePositionPatient", 3),
            dicom.numbers(self.group("PlaneOrientationSequence"), "ImageOrientationPatient", 6),
            dicom.numbers(self.group("PixelMeasuresSequence"), "PixelSpacing", 2),
        )


def _uids(items: list[Dataset], keyword: str) -> frozenset[str]:
    return frozenset(dicom.text(item, keyword) for item in items) - {""}


def _series_uids(header: Dataset) -> frozenset[str]:
    return _uids(header.get("ReferencedSeriesSequence") or [], "SeriesInstanceUID")


def _check_source_kind(references: list[Dataset]) -> None:
    kinds = _uids(references, "ReferencedSOPClassUID")
    if kinds and not kinds & MODALITIES.keys():
        raise Refusal(
            "unsupported-image",
            f"The segmentation was drawn on {uid.UID(min(kinds)).name}.",
            "Segment a single-frame CT or MR series.",
        )


def _patches(dataset: Dataset, frames: list[_Frame]) -> dict[Segment, list[Patch]]:
    kind = dataset.SegmentationType
    if kind not in ("BINARY", "FRACTIONAL", "LABELMAP"):
        raise dicom.unreadable("SegmentationType is not BINARY, FRACTIONAL or LABELMAP.")
    segments = {segment.number: segment for segment in map(Segment.of, dataset.SegmentSequence)}
    if len(segments) != len(dataset.SegmentSequence) or not segments:
        raise dicom.unreadable("The segmentation does not give each segment its own number.")
    if kind == "LABELMAP":
        background = dataset.get("PixelPaddingValue") or 0
        segments.pop(background, None)
    patches: dict[Segment, list[Patch]] = {segments[number]: [] for number in sorted(segments)}
    for frame, pixels in zip(frames, _frame_pixels(dataset, len(frames)), strict=True):
        if kind == "LABELMAP":
            present = segments.keys() & set(np.unique(pixels).tolist())
            masks = ((number, pixels == number) for number in present)
        else:
            number = frame.group("SegmentIdentificationSequence").ReferencedSegmentNumber
            least = (dataset.MaximumFractionalValue + 1) // 2 if kind == "FRACTIONAL" else 1
            masks = ((number, mask) for mask in [pixels >= max(least, 1)] if mask.any())
        for number, mask in masks:
            patches[segments[number]].append(Patch(frame.plane(), Region.of(mask[None])))
    if not any(patches.values()):
        raise empty_segment()
    return patches


def _frame_pixels(dataset: Dataset, count: int) -> Iterator[Array]:
    rows, columns = dicom.matrix_size(dataset)
    syntax, size = dataset.file_meta.TransferSyntaxUID, rows * columns
    compressed = not syntax.is_transfer_syntax or syntax.is_compressed
    if not compressed:
        expected = -(-count * size * dataset.BitsAllocated // 8)
        if len(dataset.PixelData) not in (expected, expected + expected % 2):
            raise dicom.unreadable("The segmentation's pixel data has the wrong length.")
    if compressed or dataset.BitsAllocated != 1:
        with dicom.decoding(dataset):
            yield from iter_pixels(dataset)
        return
    # Frames of single bits need not start on a byte, which pydicom's frame access assumes.
    packed = np.frombuffer(dataset.PixelData, np.uint8)
    if not syntax.is_little_endian and dataset["PixelData"].VR == "OW":
        packed = packed.view(np.uint16).byteswap().view(np.uint8)
    for first in range(0, count * size, size):
        bits = np.unpackbits(packed[first // 8 : (first + size + 7) // 8], bitorder="little")
        yield bits[first % 8 :][:size].reshape(rows, columns)
