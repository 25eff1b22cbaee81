"""This module tells DICOM files and archives from other files, by their names and first bytes."""

import re
import struct
from pathlib import Path

from nacrad.refusal import Refusal

START_BYTES = 264  # enough for every signature below
_ARCHIVE_NAME = re.compile(r"\.(zip|7z|rar|tgz|tbz2?|txz|tar(\.\w+)?|dcm\.(gz|bz2|xz))$", re.I)
_ARCHIVE_STARTS = (b"PK\x03\x04", b"7z\xbc\xaf\x27\x1c", b"Rar!\x1a\x07")
# Office documents are zip files too, so the bytes count only where the name says nothing else.
_TELLS_NOTHING = re.compile(r"|\.dcm|\.\d+", re.I)
_FIRST_VRS = (b"UL", b"OB", b"UI", b"CS", b"DA", b"TM", b"DT")
_SOP_CLASS_ELEMENT = 0x0016  # of group 8. Every object has it, so none begins with a later one.


def start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(START_BYTES)


def has_preamble(start: bytes) -> bool:
    return start[128:132] == b"DICM"


def is_dicom(start: bytes) -> bool:
    """Tell whether a file has DICOM's preamble, or else begins as file meta or a data set does."""
    if has_preamble(start):
        return True
    if len(start) < 8:
        return False
    if start[4:6] in _FIRST_VRS:
        tags = (struct.unpack_from(f"{order}HH", start) for order in "<>")
        return any(group in (2, 8) and element <= _SOP_CLASS_ELEMENT for group, element in tags)
    group, element, length = struct.unpack_from("<HHI", start)
    return bool(group == 8 and element <= _SOP_CLASS_ELEMENT and length <= 256)


def is_directory_file(path: Path) -> bool:
    return path.stem.upper() == "DICOMDIR" and path.is_file()


def is_named_as_archive(path: Path) -> bool:
    return bool(_ARCHIVE_NAME.search(path.name))


def check_unpacked(path: Path, start: bytes) -> None:
    """Refuse an archive, because it may hold a patient who would be left out."""
    begins_as_one = start.startswith(_ARCHIVE_STARTS) or start[257:262] == b"ustar"
    if is_named_as_archive(path) or (begins_as_one and _TELLS_NOTHING.fullmatch(path.suffix)):
        raise Refusal(
            "packed-files",
            "This is an archive, and the files in it were not read.",
            "Unpack it if they are needed, and then move the archive out of the folder.",
        )
