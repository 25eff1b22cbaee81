"""The console's pages are rendered here, with no script and no outside asset."""

from contextlib import suppress
from typing import Any

from flask import Blueprint, Response, abort, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from nacrad import Refusal
from nacrad.bundle.servable import PHANTOM_NOTICE, RESEARCH_USE
from nacrad_service.clinical.entries import TREATMENT_START, names_to_enter
from nacrad_service.clinical.statement import PatientStatement
from nacrad_service.decisions.states import State
from nacrad_service.monitoring.model_performance import LATEST
from nacrad_service.operations import cases, clinical, models
from nacrad_service.operations.case_descriptions import clock
from nacrad_service.web.access import Access, may, require_role
from nacrad_service.web.api import checked, search
from nacrad_service.web.backend import Backend

OPEN = ("console.login", "console.logout")
# A bundle's report is someone else's page: it may show its own styles and pictures, and no more.
_REPORT_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def login_page(failed: bool = False) -> str:
    return render_template("login.html", failed=failed)


def blueprint(backend: Backend, access: Access) -> Blueprint:
    console = Blueprint("console", __name__)
    console.before_request(lambda: None if request.endpoint in OPEN else require_role("clinician"))
    console.add_app_template_filter(clock)
    console.app_context_processor(
        lambda: {
            "may": may,
            "research_use": RESEARCH_USE,
            "phantom_notice": PHANTOM_NOTICE,
            "user": g.get("user"),
        }
    )
    _add_cases(console, backend)
    _add_models(console, backend)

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
        return render_template("status.html", status=backend.status())

    return console


def _add_cases(console: Blueprint, backend: Backend) -> None:
    def case_page(number: int, **more: Any) -> str:
        variables, labels = clinical.vocabulary(backend.user)
        known = {model["checksum"]: model for model in models.listing(backend.user)}
        return render_template(
            "case.html",
            case=cases.show(backend.user, number),
            variables=[variables[name] for name in names_to_enter(variables) if name in variables],
            outcomes=labels or ["response"],
            models=known,
            **more,
        )

    def done(number: int, message: str) -> ResponseReturnValue:
        flash(message)
        return redirect(url_for(".case", number=number), 303)

    @console.get("/cases", endpoint="cases")
    def list_cases() -> str:
        asked = search()
        found = asked.listing(backend.user)
        return render_template("cases.html", asked=asked, states=State, **found)

    @console.get("/cases/<int:number>")
    def case(number: int) -> str:
        return case_page(number)

    @console.get("/cases/<int:number>/card.png")
    def card(number: int) -> Response:
        return backend.card_as_png(number)

    @console.post("/cases/<int:number>/retry")
    def retry(number: int) -> ResponseReturnValue:
        cases.retry(backend.user, number)
        return done(number, "The case is queued.")

    @console.post("/cases/<int:number>/retract")
    def retract(number: int) -> ResponseReturnValue:
        cases.retract(backend.user, number, reason := request.form.get("reason"))
        return done(number, "A retraction is on its way." if reason else "The case is queued.")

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
            return case_page(number, problem=refusal, typed=form), 422
        if not entered.stored.changed:
            return done(number, "Nothing has changed.")
        again = " The case is being scored again." if number in entered.stored.cases else ""
        return done(number, f"Saved.{again}")


def _add_models(console: Blueprint, backend: Backend) -> None:
    @console.get("/models", endpoint="models")
    def list_models() -> str:
        return render_template("models.html", models=models.listing(backend.user))

    @console.get("/models/<model>")
    def model(model: str) -> str:
        user, pages = backend.user, []
        found = models.with_local_figures(user, models.known(user, model), LATEST)
        with suppress(Refusal):  # The figures of a damaged bundle can still be shown.
            pages = list(models.report_pages(user, found))
        return render_template("model.html", model=found, supplements=pages[1:], latest=LATEST)

    @console.get("/models/<model>/report")
    @console.get("/models/<model>/report/<name>")
    def report(model: str, name: str = "") -> Response:
        pages = models.report_pages(backend.user, models.known(backend.user, model))
        if (name := name or next(iter(pages), "")) not in pages:
            abort(404, "The bundle has no such report.")
        return Response(
            pages[name],
            headers={"Content-Security-Policy": _REPORT_POLICY},
            mimetype="text/html" if name.endswith(".html") else "text/plain",
        )

    @console.post("/models")
    def change() -> ResponseReturnValue:
        registry, action = backend.registry(), request.form["action"]
        if action == "rollback":
            registry.roll_back()
        else:
            chosen = registry.known(name) if (name := request.form.get("model")) else None
            (registry.activate if action == "activate" else registry.shadow)(chosen)
        flash("Done. It applies to every case that starts from now.")
        return redirect(url_for(".models"), 303)
