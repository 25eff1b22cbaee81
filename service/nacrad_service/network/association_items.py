"""This module rewrites an A-ASSOCIATE-RQ or -AC, so that pynetdicom can decode it.

PS3.8 9.3.1 says that unknown items are skipped, and other toolkits also overlook odd titles and
version names. pynetdicom raises an error on each, so it is given only the items that nacrad uses.
"""

import re
import struct
from collections.abc import Iterator

REQUEST, ACCEPTANCE = 1, 2
TITLES = slice(10, 42)
_FIXED_BYTES = 74
_APPLICATION, _ABSTRACT_SYNTAX, _TRANSFER_SYNTAX, _USER, _MAX_LENGTH = 0x10, 0x30, 0x40, 0x50, 0x51
# By the type of the PDU, these are the type of its presentation contexts, and of their sub-items.
_CONTEXTS = {
    REQUEST: (0x20, (_ABSTRACT_SYNTAX, _TRANSFER_SYNTAX)),
    ACCEPTANCE: (0x21, (_TRANSFER_SYNTAX,)),
}


def tidied(pdu: bytes) -> bytes:
    """Return the PDU in its plainest form. Raise ValueError if an item is cut short."""
    if len(pdu) < _FIXED_BYTES:
        raise ValueError("the PDU is cut short")
    context, sub_items = _CONTEXTS[pdu[0]]
    application, contexts, max_length = b"", [], bytes(4)
    for kind, value in _items(pdu[_FIXED_BYTES:]):
        if kind == _APPLICATION:
            application = value
        elif kind == context:
            uids = (_item(k, _text(v, 64)) for k, v in _items(value[4:]) if k in sub_items)
            contexts.append(_item(kind, value[:4] + b"".join(uids)))
        elif kind == _USER:
            stated = (v for k, v in _items(value) if k == _MAX_LENGTH and len(v) == 4)
            max_length = next(stated, max_length)
    titles = pdu[TITLES]
    body = b"".join(
        [
            pdu[6 : TITLES.start],
            *(_text(title, 16).ljust(16) for title in (titles[:16], titles[16:])),
            bytes(_FIXED_BYTES - TITLES.stop),
            _item(_APPLICATION, _text(application, 64)),
            *contexts,
            _item(_USER, _item(_MAX_LENGTH, max_length)),
        ]
    )
    return struct.pack(">BxI", pdu[0], len(body)) + body


def _items(content: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at + 4 <= len(content):
        kind, length = struct.unpack_from(">BxH", content, at)
        at += 4 + length
        if at > len(content):
            raise ValueError("an item is cut short")
        yield kind, content[at - length : at]


def _item(kind: int, value: bytes) -> bytes:
    return struct.pack(">BxH", kind, len(value)) + value


def _text(value: bytes, longest: int) -> bytes:
    """Return a title or a UID without its padding, and with ? for what it may not hold."""
    return re.sub(rb"[^ -\[\]-~]", b"?", value.partition(b"\0")[0].strip()[:longest]) or b"?"
