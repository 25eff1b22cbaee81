"""This module receives DICOM objects by STOW-RS."""

from email.message import Message
from email.utils import collapse_rfc2231_value
from typing import Any

from flask import Blueprint, Response, abort, json, request

from nacrad_service.intake.inspection import Claims
from nacrad_service.intake.receiving import OUT_OF_RESOURCES, SUCCESS, Intake, Receipt
from nacrad_service.web import multipart
from nacrad_service.web.access import actor, require_role

_FAILED, _STORED, _OTHER_FAILURES = "00081198", "00081199", "0008119A"


def blueprint(intake: Intake) -> Blueprint:
    routes = Blueprint("dicomweb", __name__, url_prefix="/dicom-web")

    @routes.post("/studies", strict_slashes=False)
    @routes.post("/studies/<study>")
    def store(study: str | None = None) -> Response:
        require_role("sender", "clinician")
        boundary = _boundary(request.content_type or "")
        if problem := intake.disk_problem():
            abort(503, problem)
        # The server has spooled the body, so it can be checked as a whole before a part is stored.
        body, sender, claims = request.input_stream, actor(), Claims(study=study)
        receipts = [
            intake.take(sender, claims, multipart.content(body, part))
            for part in multipart.find_parts(body, boundary)
        ]
        if not receipts:
            abort(400, "The request holds no part.")
        return Response(
            json.dumps(_answer(receipts)), _status(receipts), mimetype="application/dicom+json"
        )

    return routes


def _boundary(content_type: str) -> bytes:
    """Flask would cut an unquoted parameter at a slash or an equals sign, which senders write."""
    header = Message()
    header["Content-Type"] = content_type
    kind = collapse_rfc2231_value(header.get_param("type", "application/dicom"))
    kinds = header.get_content_type(), kind.partition(";")[0].strip().lower()
    if kinds != ("multipart/related", "application/dicom"):
        abort(415, 'Send multipart/related; type="application/dicom".')
    if not 0 < len(boundary := header.get_boundary("")) <= 200:
        abort(400, "The Content-Type names no boundary.")
    return boundary.encode("latin-1", "replace")


def _status(receipts: list[Receipt]) -> int:
    statuses = {receipt.status for receipt in receipts}
    if OUT_OF_RESOURCES in statuses:
        return 503
    return 200 if statuses == {SUCCESS} else 202 if SUCCESS in statuses else 409


def _answer(receipts: list[Receipt]) -> dict[str, Any]:
    """Return the response of PS3.18 Annex I, in the DICOM JSON model."""
    sequences: dict[str, list[dict[str, Any]]] = {_FAILED: [], _STORED: [], _OTHER_FAILURES: []}
    for receipt in receipts:
        item = {
            tag: {"vr": "UI", **({"Value": [uid]} if uid else {})}
            for tag, uid in {"00081150": receipt.sop_class, "00081155": receipt.uid}.items()
        }
        if receipt.status == SUCCESS:
            sequences[_STORED].append(item)
        else:
            failure = {
                "00000902": {"vr": "LO", "Value": [receipt.cause[:64]]},
                "00081197": {"vr": "US", "Value": [receipt.status]},
            }
            if receipt.uid:
                sequences[_FAILED].append(item | failure)
            else:
                sequences[_OTHER_FAILURES].append(failure)
    return {tag: {"vr": "SQ", "Value": items} for tag, items in sequences.items() if items}
