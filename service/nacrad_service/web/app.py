"""The HTTP application. All but health, readiness and metrics needs a user."""

import logging
from collections.abc import Callable

from flask import Flask, Response, jsonify, request
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from werkzeug.exceptions import HTTPException, InternalServerError

from nacrad_service.intake import Intake
from nacrad_service.metrics import Metrics
from nacrad_service.web import dicomweb
from nacrad_service.web.access import Access

log = logging.getLogger(__name__)

Check = Callable[[], list[str]]
_OPEN = ("health", "readiness", "metrics")


def build_app(
    unhealthy: Check, unready: Check, metrics: Metrics, access: Access, intake: Intake
) -> Flask:
    """Each check returns its problems."""
    app = Flask(__name__, static_folder=None)

    def verdict(problems: list[str]) -> tuple[dict[str, object], int]:
        return {"ok": not problems, "problems": problems}, 503 if problems else 200

    app.add_url_rule("/healthz", "health", lambda: verdict(unhealthy()))
    app.add_url_rule("/readyz", "readiness", lambda: verdict(unready()))
    app.add_url_rule(
        "/metrics",
        "metrics",
        lambda: Response(generate_latest(metrics.registry), content_type=CONTENT_TYPE_LATEST),
    )
    app.register_blueprint(dicomweb.blueprint(intake))
    app.before_request(lambda: None if request.endpoint in _OPEN else access.require_user())
    app.register_error_handler(Exception, _as_json)
    return app


def _as_json(error: Exception) -> Response:
    if not isinstance(error, HTTPException):
        log.error("A request failed", exc_info=error)
        error = InternalServerError("The service's log says more.")
    response = jsonify(error=error.description)
    response.status_code = error.code or 500
    response.headers.extend((k, v) for k, v in error.get_headers() if k != "Content-Type")
    return response
