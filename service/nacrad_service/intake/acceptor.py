"""An acceptor serves C-ECHO and C-STORE on one incoming association.

pynetdicom encodes and decodes the negotiation. Its own server is not used: it polls in two threads
for each association, and shakes hands for TLS in the one thread that accepts.
"""

import struct
from collections.abc import Callable, Iterator
from io import BufferedReader, BytesIO
from itertools import chain

from pydicom.filereader import data_element_generator
from pynetdicom import PYNETDICOM_IMPLEMENTATION_UID

from nacrad_service.intake.connection import PeerConnection
from nacrad_service.intake.inspection import Claims
from nacrad_service.intake.negotiation import MAX_PDU_BYTES, Rejection, Terms, negotiate
from nacrad_service.intake.receiving import Receipt

# Takes what the sender says of a DICOM file, and its pieces.
Store = Callable[[Claims, Iterator[bytes]], Receipt]

_REQUEST, _REJECT, _DATA, _RELEASE, _RELEASED, _ABORT = 1, 3, 4, 5, 6, 7
_IS_COMMAND, _IS_LAST = 1, 2
_C_STORE, _C_ECHO, _RESPONSE, _NO_DATA_SET = 0x0001, 0x0030, 0x8000, b"\x01\x01"
# Elements of the command group.
_CLASS, _FIELD, _ID, _ANSWERED_ID, _DATA_SET = 0x0002, 0x0100, 0x0110, 0x0120, 0x0800
_STATUS, _COMMENT, _INSTANCE = 0x0900, 0x0902, 0x1000
_LONGEST_COMMAND = 1 << 16


class Ended(Exception):
    """The caller has gone, or has broken the protocol. An OSError would be taken for the disk's."""


class Acceptor:
    def __init__(self, connection: PeerConnection) -> None:
        self._connection, self._reader = connection, BufferedReader(connection, 1 << 16)

    def close(self) -> None:
        self._reader.close()

    def request(self) -> Terms:
        header = self._read(6)
        kind, length = struct.unpack(">BxI", header)
        if kind != _REQUEST or length > MAX_PDU_BYTES:
            raise Ended("it did not ask for a DICOM association")
        body = self._read(length)
        try:
            return negotiate(header + body)
        except Exception as error:  # pynetdicom raises many types.
            raise Ended("its association request is not valid") from error

    def reject(self, rejection: Rejection) -> None:
        self._send_pdu(_REJECT, bytes([0, *rejection.codes]))

    def abort(self) -> None:
        self._send_pdu(_ABORT, bytes([0, 0, 2, 0]))

    def serve(self, terms: Terms, store: Store) -> None:
        """Answer requests until the caller releases the association."""
        self._send(terms.acceptance)
        fragments = self._fragments()
        for first in fragments:
            context = first[0]
            if context not in terms.contexts:
                raise Ended("it used a presentation context that was not accepted")
            command = _command(_part(chain([first], fragments), context, _IS_COMMAND))
            field, (sop_class, syntax) = (
                int.from_bytes(command[_FIELD], "little"),
                terms.contexts[context],
            )
            if (field, command[_DATA_SET] == _NO_DATA_SET) == (_C_STORE, False):
                pieces = _part(fragments, context, 0)
                meta = _file_meta(sop_class, command.get(_INSTANCE, b""), syntax)
                named = command.get(_CLASS, b"").strip(b"\0 ").decode("latin-1")
                claims = Claims(context=sop_class, sop_class=named or sop_class)
                receipt = store(claims, chain([meta], pieces))
                for _ in pieces:  # of an object that was not wanted
                    pass
                self._connection.pace.restart()
            elif field == _C_ECHO:
                receipt = Receipt()
            else:
                raise Ended("it asked for something other than C-ECHO and C-STORE")
            self._respond(context, _response(command, field, receipt), terms.longest_pdu)
        self._send_pdu(_RELEASED, bytes(4))

    def _fragments(self) -> Iterator[tuple[int, int, bytes]]:
        """Yield each fragment with its context and flags. None is longer than a PDU may be."""
        while True:
            kind, left = struct.unpack(">BxI", self._read(6))
            if kind == _RELEASE:
                self._read(4)
                return
            if kind != _DATA:
                raise Ended("" if kind == _ABORT else "it sent an unexpected PDU")
            while left:
                length, context, flags = struct.unpack(">IBB", self._read(6))
                if not 2 <= length <= left - 4:
                    raise Ended("it sent a damaged PDU")
                left, length = left - length - 4, length - 2
                while length > MAX_PDU_BYTES:
                    yield context, flags & ~_IS_LAST, self._read(MAX_PDU_BYTES)
                    length -= MAX_PDU_BYTES
                yield context, flags, self._read(length)

    def _respond(self, context: int, command: bytes, longest_pdu: int) -> None:
        step = max(longest_pdu - 6, 2)
        for start in range(0, len(command), step):
            piece, is_last = command[start : start + step], start + step >= len(command)
            flags = _IS_COMMAND | (_IS_LAST if is_last else 0)
            self._send_pdu(_DATA, struct.pack(">IBB", len(piece) + 2, context, flags) + piece)

    def _read(self, count: int) -> bytes:
        try:
            content = self._reader.read(count)
        except OSError as error:
            raise Ended from error
        if len(content) < count:
            raise Ended
        return content

    def _send_pdu(self, kind: int, body: bytes) -> None:
        self._send(struct.pack(">BxI", kind, len(body)) + body)

    def _send(self, content: bytes) -> None:
        try:
            self._connection.send(content)
        except OSError as error:
            raise Ended from error


def _part(fragments: Iterator[tuple[int, int, bytes]], context: int, kind: int) -> Iterator[bytes]:
    """Yield the pieces of a message's command, or of its data set."""
    for own_context, flags, content in fragments:
        if (own_context, flags & _IS_COMMAND) != (context, kind):
            break
        yield content
        if flags & _IS_LAST:
            return
    raise Ended("it broke off a message")


def _command(pieces: Iterator[bytes]) -> dict[int, bytes]:
    content = BytesIO()
    for piece in pieces:
        if content.write(piece) and content.tell() > _LONGEST_COMMAND:
            raise Ended("it sent an overlong command")
    content.seek(0)
    try:
        found = {
            int(e.tag): bytes(e.value or b"") for e in data_element_generator(content, True, True)
        }
        if found.keys() >= {_FIELD, _ID, _DATA_SET}:
            return found
    except Exception:  # pydicom raises many types.
        pass
    raise Ended("it sent a damaged command")


def _even(value: bytes, padding: bytes = b"\0") -> bytes:
    return value + padding * (len(value) % 2)


def _response(command: dict[int, bytes], field: int, receipt: Receipt) -> bytes:
    values = {
        _CLASS: command.get(_CLASS),
        _FIELD: struct.pack("<H", field | _RESPONSE),
        _ANSWERED_ID: command[_ID],
        _DATA_SET: _NO_DATA_SET,
        _STATUS: struct.pack("<H", receipt.status),
        _COMMENT: _even(receipt.cause.encode("ascii", "replace")[:64], b" "),
        _INSTANCE: command.get(_INSTANCE),
    }
    body = b"".join(struct.pack("<HHI", 0, tag, len(v)) + v for tag, v in values.items() if v)
    return struct.pack("<HHII", 0, 0, 4, len(body)) + body


def _file_meta(sop_class: str, instance: bytes, syntax: str) -> bytes:
    """Encode the start of a DICOM file. pydicom would take a tenth of an image's time for it."""
    ours = PYNETDICOM_IMPLEMENTATION_UID.encode()
    uids = {0x02: sop_class.encode(), 0x03: instance[:64], 0x10: syntax.encode(), 0x12: ours}
    body = struct.pack("<HH2sxxI2s", 2, 1, b"OB", 2, b"\0\1") + b"".join(
        struct.pack("<HH2sH", 2, tag, b"UI", len(_even(v))) + _even(v) for tag, v in uids.items()
    )
    return bytes(128) + b"DICM" + struct.pack("<HH2sHI", 2, 0, b"UL", 4, len(body)) + body
