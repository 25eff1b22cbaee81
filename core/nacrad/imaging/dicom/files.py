"""This module opens DICOM files that may be damaged or hostile."""

import io
import logging
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from pydicom import Dataset, FileMetaDataset, dcmread, uid
from pydicom.datadict import tag_for_keyword
from pydicom.filereader import read_dataset, read_preamble
from pydicom.multival import MultiValue
from pydicom.pixels.utils import get_expected_length

from nacrad.imaging.dicom import signatures
from nacrad.imaging.dicom.inflating import Inflating
from nacrad.refusal import Refusal

MAX_FILE_BYTES = 1 << 30
MAX_MATRIX = 4096
UNCOMPRESSED_SYNTAXES = (
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
)
DEFLATED_FRAMES = uid.UID("1.2.840.10008.1.2.8.1")
_LONGEST_META = 1 << 20
# The keys say whether a data set is in implicit VR, and whether it is little endian.
_SYNTAX_OF_ENCODING: dict[tuple[bool | None, bool | None], uid.UID] = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}
MAX_UID_LENGTH = 200
# Anonymisers write hashes and over-long values as UIDs. These characters are safe in a file name.
_USABLE_UID = re.compile(rf"[0-9A-Za-z][0-9A-Za-z._+=-]{{0,{MAX_UID_LENGTH - 1}}}")


def silence_libraries() -> None:
    """Silence the DICOM libraries, whose warnings quote values such as names and IDs.

    Only a program calls this. Importing nacrad leaves them as they are.
    """
    warnings.filterwarnings("ignore", module="pydicom|highdicom|pynetdicom")
    for name in ("pydicom", "highdicom", "pynetdicom"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)


def unreadable(cause: str) -> Refusal:
    return Refusal("unreadable-file", cause, "Export it again from its source.")


def not_dicom() -> Refusal:
    return unreadable("This is not a DICOM file.")


def no_pixels() -> Refusal:
    return unreadable("The file has no pixel data, or is cut short.")


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Turn an error in the block into a refusal that says `what` cannot be read.

    pydicom parses lazily and raises many types, so any use of a dataset can find damage.
    """
    try:
        yield
    except (Refusal, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            cause = f"{what} cannot be read: {error.strerror}."
            raise Refusal(
                "unreadable-file", cause, "Check the file and its permissions."
            ) from error
        reason = "it is cut short, damaged or not valid DICOM"
        if isinstance(error, AttributeError) and tag_for_keyword(error.name or "-"):
            reason = f"it lacks {error.name}, or is cut short"
        raise unreadable(f"{what} cannot be read: {reason}.") from error


@contextmanager
def decoding(dataset: Dataset) -> Iterator[None]:
    try:
        yield
    except (Refusal, MemoryError):
        raise
    except Exception as error:
        syntax = uid.UID(text(dataset.file_meta, "TransferSyntaxUID")).name[:80]
        raise Refusal(
            "unreadable-file",
            f"Pixel data is damaged or cannot be decoded ({syntax}).",
            "Export the file again, uncompressed.",
        ) from error


def decoder_for(dataset: Dataset) -> str:
    """Return the decoding plugin for a dataset, or an empty string to let pydicom choose.

    GDCM is used only where nothing else can be, because it aborts the process on some damaged data.
    """
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in uid.JPEGLSTransferSyntaxes:
        return "pyjpegls"
    if syntax in uid.JPEG2000TransferSyntaxes:
        return "pylibjpeg"
    return {uid.RLELossless: "pydicom", uid.JPEGBaseline8Bit: "pillow"}.get(syntax, "")


def check_pixel_length(dataset: Dataset) -> None:
    """Refuse pixel data of the wrong length. pydicom would cut it, and hide a wrong matrix size."""
    if "PixelData" not in dataset:
        raise no_pixels()
    if not dataset.file_meta.TransferSyntaxUID.is_compressed:
        expected = get_expected_length(dataset)
        if len(dataset.PixelData) not in (expected, expected + expected % 2):
            raise unreadable("The pixel data has the wrong length.")


def check_size(byte_count: int) -> None:
    if byte_count > MAX_FILE_BYTES:
        raise Refusal("too-large", "The file holds more than 1 GB.", "Export a smaller one.")


class _BoundedReader(io.BufferedReader):
    """This reader reserves no more memory than the file's size, whatever an element claims."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > 1 << 20:
            size = min(size, os.fstat(self.fileno()).st_size)
        return super().read(size)


def read(source: Path | bytes, *, pixels: bool) -> Dataset:
    """Read a file, which may lack its preamble and any of its file meta."""
    with (
        io.BytesIO(source)
        if isinstance(source, bytes)
        else _BoundedReader(io.FileIO(str(source))) as file
    ):
        check_size(file.seek(0, io.SEEK_END))
        file.seek(0)
        start = file.read(4096)
        if not signatures.is_dicom(start):
            raise not_dicom()
        if uid.DeflatedExplicitVRLittleEndian.encode() in start:
            _check_inflated_size(file)
        file.seek(0)
        dataset = dcmread(file, stop_before_pixels=not pixels, force=True)
    if not dataset.file_meta.get("TransferSyntaxUID"):
        dataset.file_meta.TransferSyntaxUID = _SYNTAX_OF_ENCODING[dataset.original_encoding]
    return dataset


def read_meta(file: BinaryIO) -> FileMetaDataset:
    """Read a file's meta information, if it has any, and stop at the start of its data set."""

    def has_ended(tag: int, vr: str | None, length: int) -> bool:
        if tag >> 16 == 2 and file.tell() + length > _LONGEST_META:
            raise unreadable("The file meta information is damaged.")
        return tag >> 16 != 2

    file.seek(0)
    read_preamble(file, force=True)
    return FileMetaDataset(read_dataset(file, False, True, stop_when=has_ended))


def _check_inflated_size(file: BinaryIO) -> None:
    """Refuse a deflated file that is too large, before pydicom inflates all of it at once."""
    if read_meta(file).get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        stream, size = Inflating(file), 0
        while piece := stream.read(1 << 18):
            size += len(piece)
            check_size(size)


def uid_of(dataset: Dataset, keyword: str) -> str:
    """Return a UID after checking its form, because UIDs go into file names and reports."""
    if not _USABLE_UID.fullmatch(value := text(dataset, keyword)):
        raise unreadable(f"{keyword} is {'not a valid UID' if value else 'missing'}.")
    return value


def text(dataset: Dataset, keyword: str) -> str:
    """Return an attribute as it is written, or an empty string if it is absent."""
    value = dataset.get(keyword)
    if isinstance(value, MultiValue):
        return "\\".join(map(str, value))
    return "" if value is None else str(value).strip()


def optional_text(dataset: Dataset, keyword: str) -> str:
    """Return the start of a descriptive attribute, or an empty string if it cannot be read."""
    try:
        # Lone surrogates are replaced, because JSON cannot hold them.
        return text(dataset, keyword)[:256].encode(errors="replace").decode()
    except Exception:  # pydicom raises many types, and the image can be measured all the same.
        return ""


def optional_items(dataset: Dataset, keyword: str) -> list[Dataset]:
    """Return the items of a descriptive sequence, or none if it cannot be read."""
    try:
        return [item for item in dataset.get(keyword) or () if isinstance(item, Dataset)]
    except Exception:  # pydicom raises many types, and the image can be measured all the same.
        return []


def patient_key(dataset: Dataset) -> str:
    return text(dataset, "PatientID") or text(dataset, "PatientName")


def numbers(dataset: Dataset, keyword: str, count: int) -> tuple[float, ...]:
    value = dataset.get(keyword)
    found = np.atleast_1d(np.array([] if value in (None, "") else value, float))
    if len(found) != count or not (np.abs(found) < 1e9).all():
        raise unreadable(f"{keyword} is missing or not valid.")
    return tuple(found.tolist())


def optional_number(dataset: Dataset, keyword: str) -> float | None:
    return numbers(dataset, keyword, 1)[0] if text(dataset, keyword) else None


def matrix_size(dataset: Dataset) -> tuple[int, int]:
    rows, columns = (int(numbers(dataset, key, 1)[0]) for key in ("Rows", "Columns"))
    if not 0 < min(rows, columns) <= max(rows, columns) <= MAX_MATRIX:
        raise Refusal(
            "too-large",
            f"A matrix of {rows} x {columns} is outside the limit of 1 to {MAX_MATRIX} a side.",
            "Export the images as the scanner reconstructed them.",
        )
    return rows, columns
