"""This module reads the JSON that a request sends, within limits."""

from typing import Any

from flask import abort, request

_MAX_JSON_BYTES = 10 << 20


def json_body() -> Any:
    request.max_content_length = _MAX_JSON_BYTES
    try:
        return request.get_json()
    except RecursionError:
        abort(400, "The JSON is nested too deeply.")
