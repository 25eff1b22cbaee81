"""These routes of the API take clinical values and outcomes, and read them back."""

from dataclasses import asdict

from flask import Blueprint, request

from nacrad_service.clinical.statement import PatientStatement
from nacrad_service.operations import clinical, entry_history
from nacrad_service.operations.user_context import Json
from nacrad_service.web.backend import Backend
from nacrad_service.web.requests import checked, json_body


def add_routes(api: Blueprint, backend: Backend) -> None:
    @api.post("/clinical")
    def enter() -> Json:
        body = json_body()
        statements = checked(list[PatientStatement], body if isinstance(body, list) else [body])
        entered = clinical.enter(backend.user, statements, "the API")
        unmatched = [
            {"patient_id": patient.id, "issuer": patient.issuer, "reason": reason}
            for patient, reason in entered.unmatched.items()
        ]
        return asdict(entered.stored) | {"unmatched": unmatched}

    @api.get("/clinical")
    def entries() -> Json:
        by_issuer = entry_history.entries(backend.user, request.args["patient_id"])
        return {"entries": list(map(asdict, by_issuer.get(request.args.get("issuer", ""), ())))}
