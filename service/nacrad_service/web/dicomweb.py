"""This module receives DICOM objects by STOW-RS."""

import itertools
from collections.abc import Iterator
from typing import IO, Any

from flask import Blueprint, Response, abort, json, request
from python_multipart import MultipartParser
from python_multipart.exceptions import MultipartParseError

from nacrad_service.intake.receiving import OUT_OF_RESOURCES, SUCCESS, Intake, Receipt
from nacrad_service.web.access import actor, require_role

_MAX_PARTS = 100_000
_CHUNK_BYTES = 1 << 20


def blueprint(intake: Intake) -> Blueprint:
    routes = Blueprint("dicomweb", __name__, url_prefix="/dicom-web")

    @routes.post("/studies", strict_slashes=False)
    @routes.post("/studies/<study>")
    def store(study: str | None = None) -> Response:
        require_role("sender", "clinician")
        parameters = request.mimetype_params
        kind = parameters.get("type", "application/dicom").lower()
        # Without its quotes, the type is cut at the slash.
        if request.mimetype != "multipart/related" or kind not in (
            "application/dicom",
            "application",
        ):
            abort(415, 'Send multipart/related; type="application/dicom".')
        if not 0 < len(boundary := parameters.get("boundary", "")) <= 200:
            abort(400, "The Content-Type names no boundary.")
        if problem := intake.disk_problem():
            abort(503, problem)
        receipts = [
            intake.take(actor(), None, (piece for _, piece in pieces), study)
            for _, pieces in itertools.groupby(_pieces(request.stream, boundary), lambda p: p[0])
        ]
        if not receipts:
            abort(400, "The request holds no part.")
        return Response(
            json.dumps(_answer(receipts)), _status(receipts), mimetype="application/dicom+json"
        )

    return routes


def _pieces(body: IO[bytes], boundary: str) -> Iterator[tuple[int, bytes]]:
    """Yield each piece with the number of its part. A part that is cut short ends in an error."""
    found: list[tuple[int, bytes]] = []
    parts, is_whole = 0, False

    def begin() -> None:
        nonlocal parts
        parts += 1
        found.append((parts, b""))

    def end() -> None:
        nonlocal is_whole
        is_whole = True

    def take(data: bytes, start: int, stop: int) -> None:
        found.append((parts, data[start:stop]))

    parser = MultipartParser(
        boundary.encode("latin-1", "replace"),
        {"on_headers_finished": begin, "on_part_data": take, "on_end": end},
    )
    chunk = body.read(_CHUNK_BYTES)
    # The parser takes no preamble, which MIME allows.
    chunk = chunk[max(chunk.find(b"--" + boundary.encode("latin-1", "replace")), 0) :]
    while chunk and not is_whole:
        try:
            parser.write(chunk)
        except MultipartParseError:
            break
        if parts > _MAX_PARTS:
            abort(413, f"The request has over {_MAX_PARTS:,} parts.")
        yield from found
        found.clear()
        chunk = body.read(_CHUNK_BYTES)
    if not is_whole:
        abort(400, "The multipart body is cut short or damaged. Send it again.")


def _status(receipts: list[Receipt]) -> int:
    statuses = {receipt.status for receipt in receipts}
    if OUT_OF_RESOURCES in statuses:
        return 503
    return 200 if statuses == {SUCCESS} else 202 if SUCCESS in statuses else 409


def _answer(receipts: list[Receipt]) -> dict[str, Any]:
    """Return the ReferencedSOPSequence and the FailedSOPSequence, in the DICOM JSON model."""
    sequences: dict[str, list[dict[str, Any]]] = {"00081198": [], "00081199": []}
    for receipt in receipts:
        item = {
            tag: {"vr": "UI", **({"Value": [uid]} if uid else {})}
            for tag, uid in {"00081150": receipt.sop_class, "00081155": receipt.uid}.items()
        }
        if receipt.status == SUCCESS:
            sequences["00081199"].append(item)
        else:
            failure = {
                "00000902": {"vr": "LO", "Value": [receipt.cause[:64]]},
                "00081197": {"vr": "US", "Value": [receipt.status]},
            }
            sequences["00081198"].append(item | failure)
    return {tag: {"vr": "SQ", "Value": items} for tag, items in sequences.items() if items}
