"""The JSON API. openapi.yaml describes it."""

import shutil
import tempfile
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from flask import Blueprint, Response, abort, request
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from nacrad import Refusal, __version__
from nacrad.bundle.archive import MAX_BYTES
from nacrad.refusal import problems
from nacrad_service.clinical.entries import PatientKey
from nacrad_service.clinical.statement import Statement
from nacrad_service.store.cases.states import State
from nacrad_service.web.access import require_role
from nacrad_service.web.desk import Desk, Json

_MAX_JSON_BYTES = 10 << 20
_Given = TypeVar("_Given")


class CaseSearch(BaseModel):
    model_config = ConfigDict(extra="forbid")

    q: Annotated[str, Field(max_length=256)] | None = None
    state: State | None = None
    before: Annotated[int, Field(ge=1, lt=1 << 62)] | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 50


class _Retraction(BaseModel):
    reason: str


def checked(kind: type[_Given], given: object) -> _Given:
    try:
        return TypeAdapter(kind).validate_python(given)
    except ValidationError as error:
        raise Refusal(
            "bad-request", f"It is not valid ({problems(error)}).", "Correct it."
        ) from error


def search() -> CaseSearch:
    return checked(CaseSearch, {name: value for name, value in request.args.items() if value})


def _body() -> Any:
    request.max_content_length = _MAX_JSON_BYTES
    try:
        return request.get_json()
    except RecursionError:
        abort(400, "The JSON is nested too deeply.")


def blueprint(desk: Desk) -> Blueprint:
    api = Blueprint("api", __name__, url_prefix="/api/v1")
    api.before_request(lambda: require_role("clinician"))
    _add_cases(api, desk)
    _add_models(api, desk)

    @api.get("/openapi.json")
    def description() -> Json:
        found: Json = yaml.safe_load(
            resources.files(__package__).joinpath("openapi.yaml").read_text()
        )
        found["info"]["version"] = __version__
        return found

    @api.get("/status")
    def status() -> Json:
        return desk.status()

    @api.post("/clinical")
    def enter() -> Json:
        body = _body()
        statements = checked(list[Statement], body if isinstance(body, list) else [body])
        return desk.enter(statements, "the API")

    @api.get("/clinical")
    def entries() -> Json:
        patient = PatientKey(request.args["patient_id"], request.args.get("issuer", ""))
        return {"entries": desk.entries(patient)}

    return api


def _add_cases(api: Blueprint, desk: Desk) -> None:
    @api.get("/cases")
    def cases() -> Json:
        asked = search()
        return desk.cases(asked.q, asked.state, asked.before, asked.limit)

    @api.get("/cases/<int:number>")
    def case(number: int) -> Json:
        return desk.case(number)

    @api.get("/cases/<int:number>/card")
    def card(number: int) -> Response:
        return Response(desk.card(number), mimetype="image/png")

    @api.get("/cases/<int:number>/report")
    def report(number: int) -> Response:
        return Response(desk.result_file(number, "report"), mimetype="application/dicom")

    @api.post("/cases/<int:number>/retry")
    def retry(number: int) -> tuple[Json, int]:
        desk.retry(number)
        return {"id": number}, 202

    @api.route("/cases/<int:number>/retraction", methods=["POST", "DELETE"])
    def retraction(number: int) -> tuple[Json, int]:
        desk.retract(
            number, checked(_Retraction, _body()).reason if request.method == "POST" else None
        )
        return {"id": number}, 202


def _add_models(api: Blueprint, desk: Desk) -> None:
    def lineup() -> Json:
        desk.on_change()
        found = {model["role"]: model for model in desk.models()}
        return {role: found.get(role) for role in ("live", "shadow")}

    @api.get("/models")
    def models() -> Json:
        return {"models": desk.models()}

    @api.post("/models")
    def upload() -> tuple[Json, int]:
        lifecycle, request.max_content_length = desk.lifecycle(), MAX_BYTES
        if request.mimetype not in ("application/zip", "application/octet-stream"):
            abort(415, "Send the bundle's zip as application/zip.")
        with tempfile.NamedTemporaryFile(suffix=".zip", dir=lifecycle.folder.incoming) as file:
            shutil.copyfileobj(request.stream, file)
            file.flush()
            try:
                return lifecycle.add(Path(file.name)), 201
            except Refusal as refusal:
                cause = refusal.cause.replace(file.name, "The upload")
                raise Refusal("bad-bundle", cause, refusal.remedy) from refusal

    @api.get("/models/<model>")
    def model(model: str) -> Json:
        return desk.model(model)

    @api.post("/models/<model>/verify")
    def verify(model: str) -> Json:
        return desk.lifecycle().known(model)

    @api.post("/models/<model>/activate")
    @api.delete("/live")
    def activate(model: str | None = None) -> Json:
        lifecycle = desk.lifecycle()
        lifecycle.activate(lifecycle.known(model) if model else None)
        return lineup()

    @api.post("/models/<model>/shadow")
    @api.delete("/shadow")
    def shadow(model: str | None = None) -> Json:
        lifecycle = desk.lifecycle()
        lifecycle.shadow(lifecycle.known(model) if model else None)
        return lineup()

    @api.post("/rollback")
    def rollback() -> Json:
        desk.lifecycle().roll_back()
        return lineup()
