"""These pages list a patient's entries, and let a user withdraw or correct one."""

from flask import Blueprint, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from nacrad import Refusal
from nacrad_service.analysis.value_use import short_name
from nacrad_service.operations import entry_history
from nacrad_service.operations.entry_history import Correction
from nacrad_service.web.backend import Backend


def add_routes(console: Blueprint, backend: Backend) -> None:
    console.add_app_template_filter(short_name)

    def back(patient_id: str) -> str:
        """Return the address of the case from which the user came, or else of the entries."""
        if case := request.args.get("case", type=int):
            return url_for(".case", number=case)
        return url_for(".entries", patient_id=patient_id)

    @console.get("/entries")
    def entries() -> str:
        patient_id = request.args.get("patient_id", "").strip()
        found = entry_history.entries(backend.user, patient_id) if patient_id else {}
        return render_template("entries.html", patient_id=patient_id, by_issuer=found)

    @console.post("/entries/<int:number>/withdraw")
    def withdraw(number: int) -> ResponseReturnValue:
        entry_history.withdraw(backend.user, [number])
        patient, entry = entry_history.entry(backend.user, number)
        flash(f"Withdrawn: {short_name(entry.name)} {entry.shown}. It counts for nothing.")
        return redirect(back(patient.id), 303)

    @console.route("/entries/<int:number>", methods=["GET", "POST"])
    def correct(number: int) -> ResponseReturnValue:
        (patient, entry), problem = entry_history.entry(backend.user, number), None
        typed = {
            "value": entry.shown,
            "side": entry.side or "",
            "date": entry.date or "",
        }
        if request.method == "POST":
            changes = {k: v for k, v in request.form.items() if k in typed and v != typed[k]}
            typed |= changes
            try:
                correction, source = Correction.model_validate(changes), f"entered by {g.user.name}"
                done = entry_history.correct(backend.user, number, correction, source)
            except Refusal as refusal:
                problem = refusal
            else:
                flash("The entry is corrected." if done.changed else "Nothing has changed.")
                return redirect(back(patient.id), 303)
        shown = {"patient": patient, "entry": entry, "back": back(patient.id)}
        page = render_template("entry.html", typed=typed, problem=problem, **shown)
        return page, 422 if problem else 200
