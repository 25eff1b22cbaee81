"""These are the routes of the JSON API. openapi.yaml describes them."""

import shutil
import tempfile
from dataclasses import asdict
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from flask import Blueprint, Response, abort, request
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from nacrad import Refusal, __version__
from nacrad.bundle.archive import MAX_BYTES
from nacrad.refusal import problems
from nacrad_service.clinical.statement import PatientStatement
from nacrad_service.decisions.states import State
from nacrad_service.monitoring.model_performance import LATEST
from nacrad_service.operations import cases, clinical, models
from nacrad_service.operations.user_context import Json, UserContext
from nacrad_service.store.cases.case import LARGEST_NUMBER
from nacrad_service.web.access import require_role
from nacrad_service.web.backend import Backend

_MAX_JSON_BYTES = 10 << 20
_Given = TypeVar("_Given")


class CaseSearch(BaseModel):
    model_config = ConfigDict(extra="forbid")

    q: Annotated[str, Field(max_length=256)] | None = None
    state: State | None = None
    before: Annotated[int, Field(ge=1, lt=LARGEST_NUMBER)] | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 50

    def listing(self, user: UserContext) -> Json:
        return cases.listing(user, self.q, self.state, self.limit, self.before, loosely=True)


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


def blueprint(backend: Backend) -> Blueprint:
    api = Blueprint("api", __name__, url_prefix="/api/v1")
    api.before_request(lambda: require_role("clinician"))
    _add_cases(api, backend)
    _add_models(api, backend)

    @api.get("/openapi.json")
    def description() -> Json:
        found: Json = yaml.safe_load(
            resources.files(__package__).joinpath("openapi.yaml").read_text()
        )
        found["info"]["version"] = __version__
        return found

    @api.get("/status")
    def status() -> Json:
        return backend.status()

    @api.post("/clinical")
    def enter() -> Json:
        body = _body()
        statements = checked(list[PatientStatement], body if isinstance(body, list) else [body])
        entered = clinical.enter(backend.user, statements, "the API")
        unmatched = [
            {"patient_id": patient.id, "issuer": patient.issuer, "reason": reason}
            for patient, reason in entered.unmatched.items()
        ]
        return asdict(entered.stored) | {"unmatched": unmatched}

    @api.get("/clinical")
    def entries() -> Json:
        by_issuer = clinical.entries(backend.user, request.args["patient_id"])
        return {"entries": list(map(asdict, by_issuer.get(request.args.get("issuer", ""), ())))}

    return api


def _add_cases(api: Blueprint, backend: Backend) -> None:
    @api.get("/cases")
    def list_cases() -> Json:
        return search().listing(backend.user)

    @api.get("/cases/<int:number>")
    def case(number: int) -> Json:
        return cases.show(backend.user, number)

    @api.get("/cases/<int:number>/card")
    def card(number: int) -> Response:
        return backend.card_as_png(number)

    @api.get("/cases/<int:number>/report")
    def report(number: int) -> Response:
        return Response(backend.result_file(number, "report"), mimetype="application/dicom")

    @api.post("/cases/<int:number>/retry")
    def retry(number: int) -> tuple[Json, int]:
        cases.retry(backend.user, number)
        return {"id": number}, 202

    @api.route("/cases/<int:number>/retraction", methods=["POST", "DELETE"])
    def retraction(number: int) -> tuple[Json, int]:
        cases.retract(
            backend.user,
            number,
            checked(_Retraction, _body()).reason if request.method == "POST" else None,
        )
        return {"id": number}, 202


def _add_models(api: Blueprint, backend: Backend) -> None:
    def active() -> Json:
        found = {model["role"]: model for model in models.listing(backend.user)}
        return {role: found.get(role) for role in ("live", "shadow")}

    @api.get("/models")
    def list_models() -> Json:
        return {"models": models.listing(backend.user)}

    @api.post("/models")
    def upload() -> tuple[Json, int]:
        registry, request.max_content_length = backend.registry(), MAX_BYTES
        if request.mimetype not in ("application/zip", "application/octet-stream"):
            abort(415, "Send the bundle's zip as application/zip.")
        with tempfile.NamedTemporaryFile(suffix=".zip", dir=registry.folder.incoming) as file:
            shutil.copyfileobj(request.stream, file)
            file.flush()
            try:
                return registry.add(Path(file.name)), 201
            except Refusal as refusal:
                cause = refusal.cause.replace(file.name, "The upload")
                raise Refusal("bad-bundle", cause, refusal.remedy) from refusal

    @api.get("/models/<model>")
    def model(model: str) -> Json:
        return models.with_local_figures(backend.user, models.known(backend.user, model), LATEST)

    @api.post("/models/<model>/verify")
    def verify(model: str) -> Json:
        return backend.registry().known(model)

    @api.post("/models/<model>/activate")
    @api.delete("/live")
    def activate(model: str | None = None) -> Json:
        registry = backend.registry()
        registry.activate(registry.known(model) if model else None)
        return active()

    @api.post("/models/<model>/shadow")
    @api.delete("/shadow")
    def shadow(model: str | None = None) -> Json:
        registry = backend.registry()
        registry.shadow(registry.known(model) if model else None)
        return active()

    @api.post("/rollback")
    def rollback() -> Json:
        backend.registry().roll_back()
        return active()
