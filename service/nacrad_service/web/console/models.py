"""These pages show the models, and let an admin change them."""

from contextlib import suppress

from flask import Blueprint, Response, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from nacrad import Refusal
from nacrad_service.monitoring.model_performance import LATEST
from nacrad_service.operations import models
from nacrad_service.web.backend import Backend

# A bundle's report is someone else's page: it may show its own styles and pictures, and no more.
_REPORT_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def add_routes(console: Blueprint, backend: Backend) -> None:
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
