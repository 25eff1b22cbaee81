"""Splitting a multipart body, wherever its chunks end."""

import io
import random

import pytest

from nacrad_service.web import multipart


@pytest.mark.parametrize("chunk_bytes", [1, 2, 7, 511, 513, 1 << 20])
def test_parts_come_out_as_they_went_in(monkeypatch, chunk_bytes):
    monkeypatch.setattr(multipart, "_CHUNK_BYTES", chunk_bytes)
    near_misses = b"\r\n--bb\r\n \n--b\r\n\r\n--b-x\r\n--b x\r\n"
    contents = [b"", near_misses, random.Random(0).randbytes(20_000), b"\r\n"]
    parts = b"".join(b"\r\n--b\r\nA: b\r\n\r\n" + content for content in contents)
    body = io.BytesIO(b"A preamble" + parts + b"\r\n--b--\r\n--b\r\nAn epilogue")
    found = multipart.find_parts(body, b"b")
    assert [b"".join(multipart.content(body, part)) for part in found] == contents
