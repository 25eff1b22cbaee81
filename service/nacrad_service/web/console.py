"""The console: pages rendered here, with no script and no outside asset."""

from typing import Any

from flask import Blueprint, Response, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from nacrad import Refusal
from nacrad.bundle.servable import PHANTOM_NOTICE, RESEARCH_USE
from nacrad_service.clinical.entries import TREATMENT_START
from nacrad_service.clinical.statement import Statement
from nacrad_service.monitoring.model_performance import LATEST
from nacrad_service.store import models
from nacrad_service.store.cases import overview
from nacrad_service.store.cases.states import State
from nacrad_service.web.access import Access, csrf_token, may, require_role
from nacrad_service.web.api import checked, search
from nacrad_service.web.desk import Desk

OPEN = ("console.login", "console.logout")
# A bundle's report is someone else's page: it may show its own styles and pictures, and no more.
_REPORT_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def login_page(failed: bool = False) -> str:
    return render_template("login.html", failed=failed)


def blueprint(desk: Desk, access: Access) -> Blueprint:
    console = Blueprint("console", __name__)
    console.before_request(lambda: None if request.endpoint in OPEN else require_role("clinician"))
    console.add_app_template_filter(overview.clock)
    console.app_context_processor(
        lambda: {
            "csrf_token": csrf_token,
            "may": may,
            "research_use": RESEARCH_USE,
            "phantom_notice": PHANTOM_NOTICE,
            "user": g.get("user"),
        }
    )
    _add_cases(console, desk)
    _add_models(console, desk)

    @console.route("/login", methods=["GET", "POST"])
    def login() -> ResponseReturnValue:
        if request.method == "POST":
            name, password = (request.form.get(key, "").strip() for key in ("name", "password"))
            accepted = access.log_in(name, password)
        elif invitation := request.args.get("invitation"):
            accepted = access.log_in(None, invitation=invitation)
        else:
            return login_page()
        return redirect(url_for(".cases"), 303) if accepted else (login_page(failed=True), 401)

    @console.post("/logout")
    def logout() -> ResponseReturnValue:
        access.log_out()
        return redirect(url_for(".login"), 303)

    @console.get("/")
    def status() -> str:
        return render_template("status.html", status=desk.status())

    return console


def _add_cases(console: Blueprint, desk: Desk) -> None:
    def case_page(number: int, **more: Any) -> str:
        with desk.database.reading() as db:
            variables = [v for v in models.variables(db).values() if v.name != "age"]
            known = {model["checksum"]: model for model in models.summaries(db)}
        labels = sorted({model["label"].strip().casefold() for model in known.values()})
        return render_template(
            "case.html",
            case=desk.case(number),
            variables=variables,
            outcomes=labels or ["response"],
            models=known,
            **more,
        )

    def done(number: int, message: str) -> ResponseReturnValue:
        flash(message)
        return redirect(url_for(".case", number=number), 303)

    @console.get("/cases")
    def cases() -> str:
        asked = search()
        found = desk.cases(asked.q, asked.state, asked.before, asked.limit)
        return render_template("cases.html", asked=asked, states=State, **found)

    @console.get("/cases/<int:number>")
    def case(number: int) -> str:
        return case_page(number)

    @console.get("/cases/<int:number>/card.png")
    def card(number: int) -> Response:
        return Response(desk.card(number), mimetype="image/png")

    @console.post("/cases/<int:number>/retry")
    def retry(number: int) -> ResponseReturnValue:
        desk.retry(number)
        return done(number, "The case is queued.")

    @console.post("/cases/<int:number>/retract")
    def retract(number: int) -> ResponseReturnValue:
        desk.retract(number, reason := request.form.get("reason"))
        return done(number, "A retraction is on its way." if reason else "The case is queued.")

    @console.post("/cases/<int:number>/clinical")
    def enter(number: int) -> ResponseReturnValue:
        form, patient = request.form, desk.patient_of(number)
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
            stored = desk.enter([checked(Statement, where | given)], f"entered by {g.user.name}")
        except Refusal as refusal:
            return case_page(number, problem=refusal, typed=form), 422
        again = " The case is being scored again." * (number in stored["cases"])
        return done(number, f"Saved.{again}" if stored["changed"] else "Nothing has changed.")


def _add_models(console: Blueprint, desk: Desk) -> None:
    @console.get("/models")
    def models() -> str:
        return render_template("models.html", models=desk.models())

    @console.get("/models/<model>")
    def model(model: str) -> str:
        return render_template("model.html", model=desk.model(model), latest=LATEST)

    @console.get("/models/<model>/report")
    def report(model: str) -> Response:
        content, kind = desk.model_report(model)
        return Response(content, headers={"Content-Security-Policy": _REPORT_POLICY}, mimetype=kind)

    @console.post("/models")
    def change() -> ResponseReturnValue:
        lifecycle, action = desk.lifecycle(), request.form["action"]
        if action == "rollback":
            lifecycle.roll_back()
        else:
            chosen = lifecycle.known(name) if (name := request.form.get("model")) else None
            (lifecycle.activate if action == "activate" else lifecycle.shadow)(chosen)
        desk.on_change()
        flash("Done. It applies to every case that starts from now.")
        return redirect(url_for(".models"), 303)
