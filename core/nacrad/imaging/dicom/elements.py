"""This module follows every element of a file to its end, and keeps only the header.

pydicom cannot do this. It takes an element that is cut short for a whole one, holds each value
in memory, and inflates a deflated file at once.
"""

import io
import struct
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

from pydicom import Dataset, FileMetaDataset, uid
from pydicom.datadict import DicomDictionary  # type: ignore[attr-defined]
from pydicom.filereader import read_dataset
from pydicom.pixels.utils import get_expected_length
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32

from nacrad.imaging.dicom import files as dicom
from nacrad.imaging.dicom import signatures
from nacrad.imaging.dicom.inflating import Inflating
from nacrad.refusal import Refusal

MAX_ELEMENTS = 2_000_000
MAX_ITEMS = 750_000
MAX_ITEMS_IN_SEQUENCE = 100_000
MAX_HEADER_BYTES = 64 << 20
MAX_UNUSED_BYTES = 64 << 20  # of a deflated file, which is slow to skip
_ORDINARY_ELEMENTS, _ORDINARY_HEADER_BYTES = 5000, 1 << 20
_LONGEST_VALUE = 1 << 16
_PIECE_BYTES = 1 << 18
_START_BYTES = 1 << 12

_ITEM, _ITEM_END, _SEQUENCE_END, _UNDEFINED = 0xFFFEE000, 0xFFFEE00D, 0xFFFEE0DD, 0xFFFFFFFF
_PIXEL_DATA, _CONTOUR_DATA, _LAST_GROUP = 0x7FE00010, 0x30060050, 0xFFFC
_SEQUENCES = frozenset(tag for tag, entry in DicomDictionary.items() if entry[0] == "SQ")
_LONG_VRS = frozenset(vr.value.encode() for vr in EXPLICIT_VR_LENGTH_32)
_PADDING = b"\0 \r\n"


@dataclass(frozen=True)
class Contents:
    header: Dataset  # without pixel data, contour points and values of over 64 KB
    pixels: range | None  # where the pixel data lies in the data set's stream
    problem: Refusal | None  # If there is one, the header holds only its first elements.


def read_contents(file: BinaryIO, on_large: Callable[[], object]) -> Contents:
    """Read a file in bounded memory. `on_large` is called once if its header is unusually large."""
    meta, stream, size = _open(file)
    return _contents(meta, stream, size, on_large)


def read_start(file: BinaryIO) -> Dataset:
    """Return the first elements of a file, however it goes on. They name its class and its UID."""
    meta, stream, _ = _open(file)
    start = bytearray()
    with suppress(EOFError, zlib.error):
        while len(start) < _START_BYTES and (piece := stream.read(64)):
            start += piece
    return _contents(meta, io.BytesIO(start), len(start), lambda: None).header


def _open(file: BinaryIO) -> tuple[FileMetaDataset, BinaryIO, int | None]:
    """Return a file's meta information, its data set's stream, and where that ends, if known."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    if not signatures.is_dicom(file.read(signatures.START_BYTES)):
        raise dicom.not_dicom()
    meta = dicom.read_meta(file)
    if not meta.get("TransferSyntaxUID"):
        meta.TransferSyntaxUID = _guessed_syntax(file)
    if meta.TransferSyntaxUID == uid.DeflatedExplicitVRLittleEndian:
        return meta, io.BufferedReader(Inflating(file)), None
    return meta, file, size


def _contents(
    meta: FileMetaDataset, stream: BinaryIO, size: int | None, on_large: Callable[[], object]
) -> Contents:
    is_little_endian = meta.TransferSyntaxUID != uid.ExplicitVRBigEndian
    walk, problem = _Walk(stream, size, is_little_endian, on_large), None
    try:
        with dicom.reading("The object"):
            walk.top_level()
    except Refusal as refusal:
        problem = Refusal(refusal.code, refusal.cause, refusal.remedy)  # without the walk's memory
    del walk.copy[walk.start_bytes if problem else len(walk.copy) :]
    header = walk.header()
    header.file_meta = meta
    return Contents(header, walk.pixels, problem)


def _guessed_syntax(file: BinaryIO) -> uid.UID:
    start = file.read(6)
    file.seek(-len(start), io.SEEK_CUR)
    if not _is_vr(start[4:]):
        return uid.ImplicitVRLittleEndian
    return uid.ExplicitVRLittleEndian if start[0] else uid.ExplicitVRBigEndian


def _is_vr(letters: bytes) -> bool:
    return letters.isalpha() and letters.isupper()


def _cut_short(tag: int) -> Refusal:
    what = "pixel data" if tag == _PIXEL_DATA else f"element ({tag >> 16:04X},{tag & 0xFFFF:04X})"
    return dicom.unreadable(f"The {what} is cut short or damaged.")


def _too_large(cause: str) -> Refusal:
    return Refusal("too-large", cause, "Export a smaller object.")


class _Walk:
    """A walk copies a header. Each sequence gets a length, so that pydicom parses it only if used.

    The methods raise EOFError where an element ends after the file, or after its container.
    """

    def __init__(
        self, stream: BinaryIO, size: int | None, is_little: bool, on_large: Callable[[], object]
    ) -> None:
        self.copy = bytearray()
        self.start_bytes = 0  # The copy's first elements, which are whole, end here.
        self.pixels: range | None = None
        self._is_implicit, self._is_little = False, is_little
        self._stream, self._size, self._at = stream, size, 0 if size is None else stream.tell()
        order = "<" if is_little else ">"
        self._head, self._short, self._long = (struct.Struct(order + f) for f in ("HHI", "H", "I"))
        self._elements = self._items = self._unused_bytes = 0
        self._on_large: Callable[[], object] | None = on_large

    def header(self) -> Dataset:
        return read_dataset(io.BytesIO(self.copy), self._is_implicit, self._is_little)

    def top_level(self) -> None:
        tag = 0
        while (head := self._stream.read(8)) and not self._is_filler(head, tag):
            if len(head) < 8:
                raise dicom.unreadable("The object is cut short.")
            self._at += 8
            if tag <= 0xFFFF:  # Files misstate their VR, and command elements have their own.
                self._is_implicit = not _is_vr(head[4:6])
            group, number, _ = self._head.unpack(head)
            tag = group << 16 | number
            try:
                self._element(head, self._is_implicit, is_top=True)
            except EOFError:
                raise _cut_short(tag) from None
            if len(self.copy) <= _LONGEST_VALUE:
                self.start_bytes = len(self.copy)
        while self._size is None and (rest := self._stream.read(_PIECE_BYTES)):
            self._at += len(rest)
            dicom.check_size(self._at)
            self._note_unused(len(rest))

    def _is_filler(self, head: bytes, last_tag: int) -> bool:
        """Tell whether bytes after the data set are padding, or else cannot begin an element."""
        if last_tag > 0xFFFF and not head.strip(_PADDING):
            return True
        if self.pixels is None or len(head) < 2:
            return False
        return not _PIXEL_DATA >> 16 <= self._short.unpack_from(head)[0] <= _LAST_GROUP

    def _element(self, head: bytes, is_implicit: bool, is_top: bool = False) -> None:
        group, number, length = self._head.unpack(head)
        tag, vr = group << 16 | number, head[4:6]
        if is_implicit or not _is_vr(vr):
            vr = b""
        elif vr in _LONG_VRS:
            head += self._read(4)
            (length,) = self._long.unpack_from(head, 8)
        else:
            (length,) = self._short.unpack_from(head, 6)
        self._elements += 1
        if self._elements > _ORDINARY_ELEMENTS or len(self.copy) > _ORDINARY_HEADER_BYTES:
            self._check_limits()

        if length == _UNDEFINED:
            is_sequence = vr in (b"", b"SQ", b"UN") and tag != _PIXEL_DATA
        else:  # Nothing reads private sequences, and some makers' are not valid.
            is_sequence = not group & 1 and (
                vr == b"SQ" or (vr in (b"", b"UN") and tag in _SEQUENCES)
            )
        if is_sequence:
            self.copy += head[:4] + b"SQ" + head[6:] if vr else head
            self._sequence(length, is_implicit)
        elif (
            length > _LONGEST_VALUE or tag in (_PIXEL_DATA, _CONTOUR_DATA) or not 0 < group < 0xFFFE
        ):
            self._leave_out(tag, length, is_top)
        else:
            self.copy += head + self._read(length)

    def _leave_out(self, tag: int, length: int, is_top: bool) -> None:
        start, is_image = self._at, is_top and tag == _PIXEL_DATA
        if length == _UNDEFINED:
            while (fragment := self._item_head(self._read(8)))[0] == _ITEM:
                self._note_unused(fragment[1])
                self._skip(fragment[1])
        else:
            if not is_image and tag != _CONTOUR_DATA:
                self._note_unused(length)
            elif is_image and self._size is None and length > MAX_UNUSED_BYTES:
                self._note_unused(max(length - get_expected_length(self.header()), 0))
            self._skip(length)
        if is_image:
            self.pixels = range(start, self._at)

    def _note_unused(self, count: int) -> None:
        self._unused_bytes += count
        if self._size is None and self._unused_bytes > MAX_UNUSED_BYTES:
            raise _too_large(f"It inflates to over {MAX_UNUSED_BYTES >> 20} MB besides its frames.")

    def _sequence(self, length: int, is_implicit: bool) -> None:
        start, end, count = len(self.copy), self._end(length), 0
        while end is None or self._at < end:
            head = self._read(8)
            tag, item_length = self._item_head(head)
            if tag == _SEQUENCE_END:
                break
            if (count := count + 1) > MAX_ITEMS_IN_SEQUENCE:
                raise _too_large(f"A sequence has over {MAX_ITEMS_IN_SEQUENCE:,} items.")
            self.copy += head
            self._item(item_length, is_implicit)
        self._close(start, end)

    def _item(self, length: int, is_implicit: bool) -> None:
        start, end, is_first = len(self.copy), self._end(length), True
        while end is None or self._at < end:
            head = self._read(8)
            group, number, _ = self._head.unpack(head)
            if group << 16 | number == _ITEM_END:
                break
            # The items of a sequence whose VR was unknown to its writer are in implicit VR.
            is_implicit, is_first = is_implicit or (is_first and not _is_vr(head[4:6])), False
            self._element(head, is_implicit)
        self._close(start, end)

    def _item_head(self, head: bytes) -> tuple[int, int]:
        group, number, length = self._head.unpack(head)
        if (tag := group << 16 | number) not in (_ITEM, _SEQUENCE_END):
            raise EOFError
        self._items += tag == _ITEM
        if self._items > _ORDINARY_ELEMENTS:
            self._check_limits()
        return tag, length

    def _end(self, length: int) -> int | None:
        return None if length == _UNDEFINED else self._at + length

    def _close(self, start: int, end: int | None) -> None:
        if end not in (None, self._at):
            raise EOFError
        self._long.pack_into(self.copy, start - 4, len(self.copy) - start)

    def _check_limits(self) -> None:
        if self._on_large:
            self._on_large()
            self._on_large = None
        if self._elements > MAX_ELEMENTS:
            excess = f"{MAX_ELEMENTS:,} elements"
        elif self._items > MAX_ITEMS:
            excess = f"{MAX_ITEMS:,} items"
        elif len(self.copy) > MAX_HEADER_BYTES:
            excess = f"{MAX_HEADER_BYTES >> 20} MB"
        else:
            return
        raise _too_large(f"The header has over {excess}.")

    def _read(self, count: int) -> bytes:
        if len(content := self._stream.read(count)) < count:
            raise EOFError
        self._at += count
        return content

    def _skip(self, count: int) -> None:
        end = self._at + count
        if self._size is None:
            dicom.check_size(end)
            while self._at < end:
                self._read(min(end - self._at, _PIECE_BYTES))
        elif end > self._size:
            raise EOFError
        else:
            self._at = self._stream.seek(end)
