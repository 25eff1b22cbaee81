"""This module tells whether an object holds all the pixels or contours that it should."""

import io
import struct
import zlib
from collections.abc import Callable
from itertools import islice
from typing import BinaryIO

from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.pixels.utils import get_expected_length

from nacrad.imaging.dicom import files as dicom
from nacrad.imaging.dicom.elements import Contents
from nacrad.imaging.dicom.inflating import Inflating

_ORDINARY_BYTES = 4 << 20
_JPEG_START, _JPEG_END, _JPEG_2000_START = b"\xff\xd8", b"\xff\xd9", b"\xff\x4f\xff\x51"
# These markers begin a frame in JPEG and JPEG-LS.
_FRAME_MARKERS = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}
_RLE_HEADER = struct.Struct("<16I")


def check_complete(contents: Contents, file: BinaryIO, on_large: Callable[[], object]) -> None:
    """Refuse an image or a segmentation that lacks any part. No image is built from its pixels.

    `on_large` is called before a step that needs more than a few megabytes.
    """
    header, pixels = contents.header, contents.pixels
    if contents.problem:
        raise contents.problem
    if header.SOPClassUID == uid.RTStructureSetStorage:
        if "ROIContourSequence" not in header:
            raise dicom.unreadable("The structure set has no contours, or is cut short.")
        return
    if pixels is None:
        raise dicom.no_pixels()
    if header.file_meta.TransferSyntaxUID in dicom.UNCOMPRESSED_SYNTAXES:
        is_whole = len(pixels) >= get_expected_length(header)
    else:
        if max(len(pixels), header.Rows * header.Columns) > _ORDINARY_BYTES:
            on_large()
        file.seek(pixels.start)
        is_whole = _has_every_frame(header, file)
    if not is_whole:
        raise dicom.unreadable("The pixel data is cut short: it does not fill its frames.")


def _has_every_frame(header: Dataset, file: BinaryIO) -> bool:
    count = int(header.get("NumberOfFrames") or 1)
    checks: dict[str, Callable[[bytes, Dataset], bool]] = {
        uid.RLELossless: _is_whole_rle,
        dicom.DEFLATED_FRAMES: _is_whole_deflated,
    }
    is_whole = checks.get(header.file_meta.TransferSyntaxUID, _is_whole_jpeg)
    try:
        frames = islice(generate_frames(file, number_of_frames=count), count)
        return sum(is_whole(frame, header) for frame in frames) == count
    except (ValueError, EOFError, struct.error, zlib.error):
        return False


def _plane_bytes(header: Dataset) -> int:
    """Return the length of a frame's plane, which holds one byte or bit of each pixel."""
    rows, columns = dicom.matrix_size(header)
    return -(-rows * columns // 8) if header.BitsAllocated == 1 else rows * columns


def _plane_count(header: Dataset) -> int:
    return -(-int(header.BitsAllocated) // 8) * int(header.SamplesPerPixel)


def _is_whole_jpeg(frame: bytes, header: Dataset) -> bool:
    """Every kind of JPEG ends in a marker that its coded pixels cannot hold. Padding may follow."""
    if _JPEG_END not in frame.rstrip(b"\0\xff")[-256:]:
        return False
    pixels = _jpeg_pixels(frame)
    return not pixels or bool(pixels >= header.Rows * header.Columns)


def _jpeg_pixels(frame: bytes) -> int:
    """Return how many pixels a frame says that it has, or 0 if its start does not say."""
    if not frame.startswith(_JPEG_START):
        width, height = struct.unpack_from(">II", frame, frame.index(_JPEG_2000_START) + 8)
        return int(width * height)
    at = len(_JPEG_START)
    for _ in range(64):
        if frame[at : at + 1] != b"\xff":
            break
        marker, length, rows, columns = struct.unpack_from(">xBHxHH", frame, at)
        if marker in _FRAME_MARKERS:
            return int(rows * columns)
        at += 1 if marker == 0xFF else 2 + length
    return 0


def _is_whole_rle(frame: bytes, header: Dataset) -> bool:
    """RLE marks no end, so the runs of its last plane must add up. Pillow does that quickly."""
    planes, *offsets = _RLE_HEADER.unpack_from(frame)
    if not _plane_count(header) <= planes <= len(offsets):
        return False
    Image.frombytes("L", (_plane_bytes(header), 1), frame[offsets[planes - 1] :], "packbits", "L")
    return True


def _is_whole_deflated(frame: bytes, header: Dataset) -> bool:
    stream, missing = Inflating(io.BytesIO(frame)), _plane_bytes(header) * _plane_count(header)
    while missing >= 0 and (piece := stream.read(1 << 16)):
        missing -= len(piece)
    return missing <= 0
