"""The form on a case's page takes clinical values and outcomes."""

from typing import Any

from flask import Blueprint, g, request
from flask.typing import ResponseReturnValue

from nacrad import Refusal
from nacrad_service.clinical.cells import names_to_enter
from nacrad_service.clinical.entries import TREATMENT_START
from nacrad_service.clinical.statement import PatientStatement
from nacrad_service.operations import cases, clinical
from nacrad_service.operations.validation import checked
from nacrad_service.web.backend import Backend
from nacrad_service.web.console.case import case_page, done


def add_routes(console: Blueprint, backend: Backend) -> None:
    @console.app_template_global()
    def clinical_fields() -> dict[str, Any]:
        variables, labels = clinical.vocabulary(backend.user)
        names = [name for name in names_to_enter(variables) if name in variables]
        return {
            "variables": [variables[name] for name in names],
            "outcomes": labels or ["response"],
        }

    @console.post("/cases/<int:number>/clinical")
    def enter(number: int) -> ResponseReturnValue:
        form, patient = request.form, cases.patient_of(backend.user, number)
        given = {
            group: {
                k.removeprefix(f"{group}."): v for k, v in form.items() if k.startswith(f"{group}.")
            }
            for group in ("values", "outcomes")
        }
        given["values"][TREATMENT_START] = form.get(TREATMENT_START, "")
        where = {"patient_id": patient.id, "issuer": patient.issuer}
        where |= {key: form.get(key, "") for key in ("side", "date")}
        try:
            entered = clinical.enter(
                backend.user,
                [checked(PatientStatement, where | given)],
                f"entered by {g.user.name}",
            )
        except Refusal as refusal:
            return case_page(backend, number, problem=refusal, typed=form), 422
        if not entered.stored.changed:
            return done(number, "Nothing has changed.")
        again = " The case is being scored again." if number in entered.stored.cases else ""
        return done(number, f"Saved.{again}")
