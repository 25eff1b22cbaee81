"""This module opens DICOM files that may be damaged or hostile."""

import io
import logging
import os
import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.filereader import read_dataset, read_preamble
from pydicom.multival import MultiValue
from pydicom.pixels.utils import get_expected_length

from nacrad.refusal import Refusal

MAX_FILE_BYTES = 1 << 30
MAX_MATRIX = 4096
UNCOMPRESSED_SYNTAXES = (
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
)


def silence_libraries() -> None:
    """Silence the DICOM libraries, whose warnings quote values such as names and IDs.

    Only a program calls this. Importing nacrad leaves them as they are.
    """
    warnings.filterwarnings("ignore", module="pydicom|highdicom|pynetdicom")
    for name in ("pydicom", "highdicom", "pynetdicom"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)


def unreadable(cause: str) -> Refusal:
    return Refusal("unreadable-file", cause, "Export it again from its source.")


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
        reason = getattr(error, "strerror", None) or "it is cut short, damaged or not valid DICOM"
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
    with (
        io.BytesIO(source)
        if isinstance(source, bytes)
        else _BoundedReader(io.FileIO(str(source))) as file
    ):
        check_size(file.seek(0, io.SEEK_END))
        file.seek(0)
        if uid.DeflatedExplicitVRLittleEndian.encode() in file.read(4096):
            _check_inflated_size(file)
        file.seek(0)
        return dcmread(file, stop_before_pixels=not pixels)


def _check_inflated_size(file: BinaryIO) -> None:
    """Refuse a deflated file that is too large, before pydicom inflates all of it at once."""
    file.seek(0)
    read_preamble(file, force=False)
    meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.TransferSyntaxUID == uid.DeflatedExplicitVRLittleEndian:
        inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
        while not inflater.eof and (block := file.read(1 << 15)):
            size += len(inflater.decompress(block))
            check_size(size)


def uid_of(dataset: Dataset, keyword: str) -> str:
    """Return a UID after checking its form, because UIDs go into file names and reports."""
    if not re.fullmatch(r"[0-9][0-9.]{0,63}", value := text(dataset, keyword)):
        raise unreadable(f"{keyword} is missing or not a valid UID.")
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
            "Check the file.",
        )
    return rows, columns
