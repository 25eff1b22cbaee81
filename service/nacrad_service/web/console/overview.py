"""These pages show the service's status and the list of cases."""

from flask import Blueprint, render_template

from nacrad_service.decisions.states import CaseFilter, ShownState
from nacrad_service.web.backend import Backend
from nacrad_service.web.case_search import search


def add_routes(console: Blueprint, backend: Backend) -> None:
    @console.get("/")
    def status() -> str:
        return render_template("status.html", status=backend.status())

    @console.get("/cases", endpoint="cases")
    def list_cases() -> str:
        asked = search(ignores_unknown=True)
        found = asked.listing(backend.user)
        return render_template(
            "cases.html", asked=asked, states=ShownState, filters=CaseFilter, **found
        )
