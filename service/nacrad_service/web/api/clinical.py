"""These routes of the API enter, read, correct and withdraw clinical values and outcomes."""

from dataclasses import asdict

from flask import Blueprint, request

from nacrad_service.clinical.revision import in_force
from nacrad_service.clinical.statement import PatientStatement
from nacrad_service.operations import clinical, entry_history
from nacrad_service.operations.user_context import Json
from nacrad_service.operations.validation import checked
from nacrad_service.web.backend import Backend
from nacrad_service.web.requests import json_body

_SOURCE = "the API"


def add_routes(api: Blueprint, backend: Backend) -> None:
    @api.post("/clinical")
    def enter() -> Json:
        body = json_body()
        statements = checked(list[PatientStatement], body if isinstance(body, list) else [body])
        entered = clinical.enter(backend.user, statements, _SOURCE)
        unmatched = [
            {"patient_id": patient.id, "issuer": patient.issuer, "reason": reason}
            for patient, reason in entered.unmatched.items()
        ]
        return asdict(entered.stored) | {"unmatched": unmatched}

    @api.get("/clinical")
    def entries() -> Json:
        by_issuer = entry_history.entries(backend.user, request.args["patient_id"])
        found = by_issuer.get(request.args.get("issuer", ""), [])
        has_history = checked(bool, request.args.get("history", False))
        return {"entries": list(map(asdict, found if has_history else in_force(found)))}

    @api.patch("/clinical/<int:number>")
    def correct(number: int) -> Json:
        correction = checked(entry_history.Correction, json_body())
        return asdict(entry_history.correct(backend.user, number, correction, _SOURCE))

    @api.delete("/clinical/<int:number>")
    def withdraw(number: int) -> Json:
        return asdict(*entry_history.withdraw(backend.user, [number]))
