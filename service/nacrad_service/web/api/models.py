"""These routes of the API read and change the models."""

import shutil
import tempfile
from pathlib import Path

from flask import Blueprint, abort, request

from nacrad import Refusal
from nacrad.bundle.archive import MAX_BYTES
from nacrad_service.monitoring.model_performance import LATEST
from nacrad_service.operations import models
from nacrad_service.operations.user_context import Json
from nacrad_service.web.backend import Backend


def add_routes(api: Blueprint, backend: Backend) -> None:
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
