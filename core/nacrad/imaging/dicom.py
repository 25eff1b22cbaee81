"""Opening DICOM files that nobody has vouched for."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from pydicom import Dataset, dcmread
from pydicom.multival import MultiValue

from nacrad.refusal import Refusal

MAX_FILE_BYTES = 1 << 30
MAX_MATRIX = 4096


def silence_libraries() -> None:
    """For programs, not importers: pydicom's complaints quote values such as names and IDs."""
    warnings.filterwarnings("ignore", module="pydicom|highdicom|pynetdicom")
    for name in ("pydicom", "highdicom", "pynetdicom"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)


def unreadable(cause: str) -> Refusal:
    return Refusal("unreadable-file", cause, "Export it again from its source.")


@contextmanager
def reading(what: str) -> Iterator[None]:
    """pydicom parses lazily and raises many types, so any use of a dataset can find damage."""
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
    except Exception as error:
        syntax = dataset.file_meta.TransferSyntaxUID.name
        raise Refusal(
            "unreadable-file",
            f"Pixel data is damaged or cannot be decoded ({syntax}).",
            "Export the file again, uncompressed.",
        ) from error


def check_size(byte_count: int) -> None:
    if byte_count > MAX_FILE_BYTES:
        raise Refusal("too-large", "The file is larger than 1 GB.", "Export a smaller one.")


def read(path: Path, *, pixels: bool) -> Dataset:
    check_size(path.stat().st_size)
    return dcmread(path, stop_before_pixels=not pixels)


def text(dataset: Dataset, keyword: str) -> str:
    """An attribute as it is written, or an empty string."""
    value = dataset.get(keyword)
    if isinstance(value, MultiValue):
        return "\\".join(map(str, value))
    return "" if value is None else str(value).strip()


def patient_key(dataset: Dataset) -> str:
    return text(dataset, "PatientID") or text(dataset, "PatientName")


def numbers(dataset: Dataset, keyword: str, count: int) -> tuple[float, ...]:
    value = dataset.get(keyword)
    found = np.atleast_1d(np.array([] if value in (None, "") else value, float))
    if len(found) != count or not np.isfinite(found).all():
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
