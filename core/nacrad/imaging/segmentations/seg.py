"""This module reads a DICOM SEG."""

import zlib
from collections.abc import Iterator

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels.utils import iter_pixels

from nacrad.arrays import Array
from nacrad.imaging.dicom import files as dicom
from nacrad.imaging.dicom.frames import Frame, frames_of
from nacrad.imaging.geometry.volume import Region
from nacrad.imaging.segmentations import outlines
from nacrad.imaging.segmentations.outlines import Patch, Segmentation
from nacrad.imaging.segmentations.segments import Segment
from nacrad.refusal import Refusal

LABEL_MAP_STORAGE = uid.UID("1.2.840.10008.5.1.4.1.1.66.7")
SYNTAXES = (
    *dicom.UNCOMPRESSED_SYNTAXES,
    uid.RLELossless,
    dicom.DEFLATED_FRAMES,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
)
MAX_PIXELS = 1 << 33
MAX_OUTLINED_PIXELS = 1 << 30
_ONLY_ONES = "The fractional segmentation holds only 0 and 1, so 1 was read as inside the outline."


def series_uids(header: Dataset) -> frozenset[str]:
    return outlines.uids_in(header.get("ReferencedSeriesSequence") or [], "SeriesInstanceUID")


def frame_uid(header: Dataset) -> str:
    return dicom.text(header, "FrameOfReferenceUID")


def _sources(frame: Frame) -> list[Dataset]:
    return list(frame.group("DerivationImageSequence").get("SourceImageSequence") or ())


def _inputs(header: Dataset) -> list[Dataset]:
    """Return the images that the SEG names at its top level. An earlier SEG is no image."""
    return [
        source
        for source in header.get("SourceImageSequence") or ()
        if source.get("ReferencedSOPClassUID") not in (uid.SegmentationStorage, LABEL_MAP_STORAGE)
    ]


def image_uids(header: Dataset) -> frozenset[str]:
    named = [source for frame in frames_of(header) for source in _sources(frame)]
    return outlines.uids_in(named or _inputs(header))


def read(dataset: Dataset) -> Segmentation:
    outlines.check_segment_count(dataset.SegmentSequence)
    frames = frames_of(dataset)
    drawn_on = [source for frame in frames for source in _sources(frame)]
    listed = drawn_on + [
        instance
        for series in dataset.get("ReferencedSeriesSequence") or ()
        for instance in series.get("ReferencedInstanceSequence") or ()
    ]
    inputs = [] if listed else _inputs(dataset)
    outlines.check_source_kind(listed + inputs)
    # Some viewers declare a maximum of 255, and then write 1 for a voxel of the segment.
    only_ones = (
        dataset.SegmentationType == "FRACTIONAL"
        and dataset.MaximumFractionalValue > 2
        and all(pixels.max() <= 1 for pixels in _frame_pixels(dataset, len(frames)))
    )
    measures = frames[0].group("PixelMeasuresSequence")
    spacing, thickness = (
        abs(dicom.optional_number(measures, keyword) or 0) or None
        for keyword in ("SpacingBetweenSlices", "SliceThickness")
    )
    return Segmentation(
        patient_id=dicom.text(dataset, "PatientID"),
        patient_key=dicom.patient_key(dataset),
        frame_uid=frame_uid(dataset),
        series_uids=series_uids(dataset),
        listed_uids=outlines.uids_in(listed + inputs),
        drawn_on=outlines.frames_in(drawn_on),
        outlines=_patches(dataset, frames, only_ones),
        slice_spacing=spacing,
        slice_thickness=thickness,
        lists_only_inputs=bool(inputs),
        frame_size=dicom.matrix_size(dataset),
        keeps_pixels={source.get("SpatialLocationsPreserved") for source in drawn_on} == {"YES"},
        notes=(_ONLY_ONES,) if only_ones else (),
    )


def _too_large() -> Refusal:
    return Refusal(
        "too-large", "The segmentation has too many pixels.", "Export the lesions alone."
    )


def _patches(dataset: Dataset, frames: list[Frame], only_ones: bool) -> dict[Segment, list[Patch]]:
    kind = dataset.SegmentationType
    if kind not in ("BINARY", "FRACTIONAL", "LABELMAP"):
        raise dicom.unreadable("SegmentationType is not BINARY, FRACTIONAL or LABELMAP.")
    segments = {segment.number: segment for segment in map(Segment.of, dataset.SegmentSequence)}
    if len(segments) != len(dataset.SegmentSequence) or not segments:
        raise dicom.unreadable("The segmentation does not give each segment its own number.")
    if kind == "LABELMAP":
        segments.pop(dataset.get("PixelPaddingValue") or 0, None)
    patches: dict[Segment, list[Patch]] = {segments[number]: [] for number in sorted(segments)}
    is_graded = kind == "FRACTIONAL" and not only_ones
    least = max((dataset.MaximumFractionalValue + 1) // 2, 1) if is_graded else 1
    kept = 0
    for frame, pixels in zip(frames, _frame_pixels(dataset, len(frames)), strict=True):
        if kind == "LABELMAP":
            present = segments.keys() & set(np.unique(pixels).tolist())
            masks = ((number, pixels == number) for number in present)
        else:
            number = frame.group("SegmentIdentificationSequence").ReferencedSegmentNumber
            masks = ((number, mask) for mask in [pixels >= least] if mask.any())
        for number, mask in masks:
            if number not in segments:
                raise dicom.unreadable("A frame belongs to a segment that is not described.")
            patch = Patch(frame.plane(), Region.of(mask[None]), outlines.frames_in(_sources(frame)))
            patches[segments[number]].append(patch)
            kept += patch.pixels.mask.size
            if kept > MAX_OUTLINED_PIXELS:
                raise _too_large()
    if least > 1 and not kept:
        raise Refusal(
            "empty-segment",
            "No voxel of the fractional segmentation reaches half of its stated maximum.",
            "Export the outline as a binary segmentation.",
        )
    return patches


def _frame_pixels(dataset: Dataset, count: int) -> Iterator[Array]:
    rows, columns = dicom.matrix_size(dataset)
    syntax, size = dataset.file_meta.TransferSyntaxUID, rows * columns
    if count * size > MAX_PIXELS:
        raise _too_large()
    one_bit = dataset.BitsAllocated == 1
    with dicom.decoding(dataset):
        if syntax == dicom.DEFLATED_FRAMES or (syntax == uid.RLELossless and one_bit):
            length = -(-size * dataset.BitsAllocated // 8)
            for frame in generate_frames(dataset.PixelData, number_of_frames=count):
                packed = _unpacked_frame(frame, syntax, length)
                values = _bits(packed, 0, size) if one_bit else packed.view(f"<u{length // size}")
                yield values.reshape(rows, columns)
            return
        dicom.check_pixel_length(dataset)
        if syntax.is_compressed or not one_bit:
            yield from iter_pixels(dataset, decoding_plugin=dicom.decoder_for(dataset))
            return
        # Frames of single bits need not start on a byte, which pydicom's frame access assumes.
        packed = np.frombuffer(dataset.PixelData, np.uint8)
        if not syntax.is_little_endian and dataset["PixelData"].VR == "OW":
            packed = packed.view(np.uint16).byteswap().view(np.uint8)
        for first in range(0, count * size, size):
            yield _bits(packed, first, size).reshape(rows, columns)


def _bits(packed: Array, first: int, count: int) -> Array:
    bits = np.unpackbits(packed[first // 8 : (first + count + 7) // 8], bitorder="little")
    return bits[first % 8 :][:count]


def _unpacked_frame(frame: bytes, syntax: str, length: int) -> Array:
    """Decompress a frame in one of the two encodings of packed bits that pydicom cannot decode."""
    if syntax == dicom.DEFLATED_FRAMES:
        content = zlib.decompressobj(-zlib.MAX_WBITS).decompress(frame, length + 2)
        if len(content) not in (length, length + length % 2):
            raise ValueError("a frame of the wrong length")
        return np.frombuffer(content, np.uint8, length)
    # To the decoder, the bytes are an image of their own.
    side = next(n for n in range(int(length**0.5), 0, -1) if length % n == 0)
    as_bytes = Dataset()
    as_bytes.file_meta = FileMetaDataset()
    as_bytes.set_pixel_data(np.zeros((side, length // side), np.uint8), "MONOCHROME2", 8)
    as_bytes.file_meta.TransferSyntaxUID, as_bytes.PixelData = uid.RLELossless, encapsulate([frame])
    return as_bytes.pixel_array.ravel()
