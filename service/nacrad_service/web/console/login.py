"""These pages log a user in and out."""

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from nacrad_service.web.access import Access

OPEN = ("console.login", "console.logout")


def login_page(failed: bool = False) -> str:
    return render_template("login.html", failed=failed)


def add_routes(console: Blueprint, access: Access) -> None:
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
