"""A result's files are checked against their checksums whenever they are read."""

import json
import zlib

from pydicom.dataelem import RawDataElement

from nacrad import Refusal
from nacrad.imaging.dicom import files as dicom
from nacrad_service.decisions.history import PastResult
from nacrad_service.store.data_folder import DataFolder, Files


def checksums(files: Files) -> dict[str, str]:
    return {form: _checksum(content) for form, content in files.items()}


def _checksum(content: bytes) -> str:
    return f"{len(content)}:{zlib.crc32(content):08x}"


def sound_file(folder: DataFolder, result: PastResult, form: str) -> bytes | None:
    """Return a file's content, unless it is missing or is not as it was written."""
    try:
        content = folder.result(result.uid, form).read_bytes()
    except OSError:
        return None
    if form in result.checksums:
        return content if _checksum(content) == result.checksums[form] else None
    return content if _is_whole(content, form) else None


def has_its_size(folder: DataFolder, result: PastResult, form: str) -> bool:
    """Tell whether a file seems sound, without reading it."""
    path = folder.result(result.uid, form)
    size = path.stat().st_size if path.exists() else 0
    return size > 0 and result.checksums.get(form, f"{size}:").startswith(f"{size}:")


def _is_whole(content: bytes, form: str) -> bool:
    """Without a checksum, a file is taken to be sound if it can be read to its end."""
    try:
        if form == "record":
            return "segments" in json.loads(content)
        with dicom.reading("The result"):
            last = dicom.read(content, pixels=True).get_item(
                "PixelData" if form == "card" else "ContentSequence"
            )
            return bool(isinstance(last, RawDataElement) and len(last.value or b"") == last.length)
    except (Refusal, ValueError, TypeError):
        return False
