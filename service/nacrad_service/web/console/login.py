"""These pages log a user in and out."""

from flask import Blueprint, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from nacrad_service.web.access import Access
from nacrad_service.web.console.way_back import own_page, page_before

OPEN = ("console.login", "console.logout")


def ask_to_log_in(is_form: bool) -> str:
    """Show the login page in place of another page, or of the answer to a form."""
    back = page_before(is_form=True) if is_form else own_page(request.full_path)
    return render_template("login.html", next=back, unsaved=is_form)


def _login_page(problem: str | None = None) -> str:
    back, unsaved = own_page(request.values.get("next", "")), "unsaved" in request.form
    return render_template("login.html", problem=problem, next=back, unsaved=unsaved)


def after_stale_form() -> ResponseReturnValue | None:
    """Answer a login or logout whose token does not fit. Other forms get an error page."""
    if request.endpoint == "console.login":
        return _login_page("This page was out of date, or cookies are blocked. Try again."), 400
    return None if g.user else redirect(url_for("console.login"), 303)


def add_routes(console: Blueprint, access: Access) -> None:
    @console.route("/login", methods=["GET", "POST"])
    def login() -> ResponseReturnValue:
        if request.method == "POST":
            name, password = (request.form.get(key, "").strip() for key in ("name", "password"))
            accepted = access.log_in(name, password)
        elif invitation := request.args.get("invitation"):
            accepted = access.log_in(None, invitation=invitation)
        else:
            return _login_page()
        if not accepted:
            return _login_page("That name and password do not fit."), 401
        if "unsaved" in request.form:
            flash("What you sent before you logged in was not saved. Enter it again.", "warning")
        return redirect(own_page(request.values.get("next", "")) or url_for(".cases"), 303)

    @console.post("/logout")
    def logout() -> ResponseReturnValue:
        access.log_out()
        return redirect(url_for(".login"), 303)
