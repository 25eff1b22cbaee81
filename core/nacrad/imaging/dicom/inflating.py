"""This module reads a deflated data set piece by piece, so that its size costs no memory."""

import io
import zlib
from typing import Any, BinaryIO

_DEFLATED_BYTES = 1 << 14


class Inflating(io.RawIOBase):
    """This stream inflates the rest of a file. It raises EOFError if the file ends too soon."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._inflater = file, zlib.decompressobj(-zlib.MAX_WBITS)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        while not self._inflater.eof:
            deflated = self._inflater.unconsumed_tail or self._file.read(_DEFLATED_BYTES)
            if content := self._inflater.decompress(deflated, len(buffer)):
                buffer[: len(content)] = content
                return len(content)
            if not deflated and not self._inflater.eof:
                raise EOFError
        return 0
