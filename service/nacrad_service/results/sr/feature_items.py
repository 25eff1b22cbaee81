"""This module writes features as NUM items, straight into bytes.

pydicom takes over half a second to build and write 851 of them. These take a few milliseconds.
"""

import math
import struct
from collections.abc import Mapping
from typing import Any

from pydicom import Dataset
from pydicom.charset import convert_encodings, default_encoding
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_sequence_item
from pydicom.sr.coding import Code
from pydicom.tag import Tag
from pydicom.valuerep import format_number_as_ds

from nacrad.features.parameters.parameters import Parameters
from nacrad_service.results.sr.feature_codes import name_and_unit

_CONTENT = Tag("ContentSequence")


def add_features(
    report: Dataset,
    container: Dataset,
    group: Dataset,
    features: Mapping[str, float],
    modality: str,
    parameters: Mapping[str, Any],
) -> None:
    """Add the features at the end of the group, where they hide nothing from a reader.

    The report must then be saved as explicit little endian.
    """
    rescaled = Parameters.load(parameters).rescaled_roles()
    encodings = convert_encodings(report.SpecificCharacterSet)
    buffer = DicomBytesIO()
    buffer.is_little_endian, buffer.is_implicit_VR = True, False
    for item in group.ContentSequence:
        write_sequence_item(buffer, item, encodings)
    for name, value in features.items():
        buffer.write(_number(*name_and_unit(name, modality, rescaled), value))
    content = buffer.getvalue()
    group[_CONTENT] = RawDataElement(_CONTENT, "SQ", len(content), content, 0, False, True)
    # pydicom writes raw bytes as they are if every dataset above them claims that encoding.
    report.set_original_encoding(False, True, encodings)
    for dataset in (container, group):
        dataset.set_original_encoding(False, True, default_encoding)


def _element(tag: int, vr: bytes, value: bytes) -> bytes:
    value += b" " * (len(value) % 2)
    layout = "<HH2s2xI" if vr in (b"SQ", b"UT") else "<HH2sH"
    return struct.pack(layout, tag >> 16, tag & 0xFFFF, vr, len(value)) + value


def _item(content: bytes) -> bytes:
    return struct.pack("<HHI", 0xFFFE, 0xE000, len(content)) + content


def _code(tag: int, code: Code) -> bytes:
    content = (
        _element(0x00080100, b"SH", code.value.encode())
        + _element(0x00080102, b"SH", code.scheme_designator.encode())
        + _element(0x00080104, b"LO", code.meaning.encode())
    )
    return _element(tag, b"SQ", _item(content))


def _number(name: Code, unit: Code, value: float) -> bytes:
    """Encode one feature. NaN becomes text, as common readers fail on a NUM item with no value."""
    kind, content = b"TEXT", _element(0x0040A160, b"UT", b"not computed")
    if math.isfinite(value):
        measured = (
            _code(0x004008EA, unit)
            + _element(0x0040A161, b"FD", struct.pack("<d", value))
            + _element(0x0040A30A, b"DS", format_number_as_ds(float(value)).encode())
        )
        kind, content = b"NUM", _element(0x0040A300, b"SQ", _item(measured))
    return _item(
        _element(0x0040A010, b"CS", b"CONTAINS")
        + _element(0x0040A040, b"CS", kind)
        + _code(0x0040A043, name)
        + content
    )
