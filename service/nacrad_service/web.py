"""HTTP: health, readiness and metrics."""

import threading
from collections.abc import Callable
from typing import Any

from flask import Flask, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from waitress import wasyncore
from waitress.server import TcpWSGIServer

Check = Callable[[], list[str]]


def build_app(unhealthy: Check, unready: Check, registry: CollectorRegistry) -> Flask:
    """Each check returns its problems."""
    app = Flask(__name__, static_folder=None)

    def verdict(problems: list[str]) -> tuple[dict[str, object], int]:
        return {"ok": not problems, "problems": problems}, 503 if problems else 200

    app.add_url_rule("/healthz", "health", lambda: verdict(unhealthy()))
    app.add_url_rule("/readyz", "readiness", lambda: verdict(unready()))
    app.add_url_rule(
        "/metrics",
        "metrics",
        lambda: Response(generate_latest(registry), content_type=CONTENT_TYPE_LATEST),
    )
    return app


class WebServer:
    def __init__(self, app: Flask, host: str, port: int) -> None:
        self._sockets: dict[Any, Any] = {}
        self._server: Any = TcpWSGIServer(
            app, self._sockets, host=host, port=port, max_request_body_size=1 << 20
        )
        self.port = int(self._server.getsockname()[1])
        self._thread = threading.Thread(target=self._server.run, name="http", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._server.task_dispatcher.shutdown()
        # Closed from the server's own thread, whose loop ends when no socket is left.
        self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._sockets))
        self._thread.join()
