"""This module splits a multipart body (RFC 2046) that has been received whole.

The parsers of Werkzeug and python-multipart are made for forms. One needs a Content-Disposition,
and the other refuses folded headers.
"""

import re
from collections.abc import Iterator
from typing import IO

from flask import abort

MAX_PARTS = 100_000
_CHUNK_BYTES = 1 << 20
_LONGEST_HEADERS = 1 << 14
_LONGEST_DELIMITER = 512


def find_parts(body: IO[bytes], boundary: bytes) -> list[range]:
    """Return where each part lies, with its headers. Refuse a body that is not whole."""
    parts: list[range] = []
    start = None
    for delimiter, is_last in _delimiters(body, boundary):
        if start is not None:
            parts.append(range(start, delimiter.start))
        if len(parts) > MAX_PARTS:
            abort(413, f"The request has over {MAX_PARTS:,} parts.")
        if is_last:
            break
        start = delimiter.stop
    else:
        abort(400, "The multipart body is cut short or damaged. Send it again.")
    return parts


def content(body: IO[bytes], part: range) -> Iterator[bytes]:
    """Yield the pieces of a part. Its headers are skipped, since a DICOM file describes itself."""
    body.seek(part.start)
    _, blank_line, first = body.read(min(len(part), _LONGEST_HEADERS)).partition(b"\r\n\r\n")
    if blank_line:
        yield first
        for at in range(part.start + _LONGEST_HEADERS, part.stop, _CHUNK_BYTES):
            yield body.read(min(part.stop - at, _CHUNK_BYTES))


def _delimiters(body: IO[bytes], boundary: bytes) -> Iterator[tuple[range, bool]]:
    """Yield each delimiter without the end of its line, and whether it is the closing one."""
    line = b"--" + re.escape(boundary) + rb"(?:(--)|[ \t]{0,256}(?=\r\n))"
    pattern, later_pattern = re.compile(line), re.compile(rb"\r\n" + line)
    body.seek(0)
    window, offset = b"", 0
    while chunk := body.read(_CHUNK_BYTES):
        window, at = window + chunk, 0
        while found := pattern.search(window, at):
            yield range(offset + found.start(), offset + found.end()), bool(found[1])
            pattern, at = later_pattern, found.end()
        at = max(at, len(window) - _LONGEST_DELIMITER)
        window, offset = window[at:], offset + at
