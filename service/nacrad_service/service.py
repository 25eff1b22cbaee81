"""The running service: its parts, started and stopped in order."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Self

from filelock import FileLock, Timeout

from nacrad import Refusal
from nacrad.bundle.archive import Archive, Damaged, read_archive
from nacrad.bundle.serving import PHANTOM_NOTICE, check_servable
from nacrad.files import make_folder
from nacrad_service.cases import Cases
from nacrad_service.data_folder import DataFolder
from nacrad_service.database import Database
from nacrad_service.delivery import Courier
from nacrad_service.dispatch import Dispatcher
from nacrad_service.intake import Intake
from nacrad_service.metrics import Metrics
from nacrad_service.outbox import Outbox
from nacrad_service.settings import Settings
from nacrad_service.web import WebServer, build_app

log = logging.getLogger(__name__)


class Service:
    """Runs within a `with` block."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def __enter__(self) -> Self:
        with ExitStack() as parts:
            self._start(parts)
            self._parts = parts.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._parts.close()

    def _start(self, parts: ExitStack) -> None:
        settings, folder = self._settings, DataFolder(self._settings.data)
        bundle = _read_bundle(settings.model)
        make_folder(folder.root)
        try:
            parts.enter_context(FileLock(folder.lock, timeout=0, thread_local=False))
        except Timeout as error:
            raise Refusal(
                "data-in-use", f"Another service uses {folder.root}.", "Stop it, or change --data."
            ) from error
        database = Database(folder.database)
        parts.callback(database.close)
        cases, outbox = Cases(database, folder, settings.quiet_seconds), Outbox(database)
        metrics = Metrics(cases, outbox)
        outbox.resume([str(destination) for destination in settings.send_to])
        self._couriers = [Courier(to, settings, outbox, metrics) for to in set(settings.send_to)]
        self._dispatcher = Dispatcher(bundle, settings, cases, metrics, self._wake_couriers)
        self._looping: list[Courier | Dispatcher] = [*self._couriers, self._dispatcher]
        for part in self._looping:
            parts.callback(part.stop)

        with _listening(settings.host, settings.dicom_port, "--dicom-port"):
            intake = Intake(settings, cases, metrics, self._dispatcher.loop.wake)
        parts.callback(intake.stop)
        for part in self._looping:
            part.loop.start()
        app = build_app(self.unhealthy, self.unready, metrics.registry)
        with _listening(settings.host, settings.http_port, "--http-port"):
            web = WebServer(app, settings.host, settings.http_port)
        parts.callback(web.stop)

        self.dicom_port, self.http_port = intake.port, web.port
        log.info(
            "Listening on %s: DICOM as %s on port %d, HTTP on port %d.",
            *(settings.host, settings.ae_title, intake.port, web.port),
        )
        if not settings.send_to:
            log.warning("No --send-to is set, so results are only kept in %s.", folder.results)

    def _wake_couriers(self) -> None:
        for courier in self._couriers:
            courier.loop.wake()

    def unhealthy(self) -> list[str]:
        working = all(part.loop.alive and not part.loop.failing for part in self._looping)
        return [] if working else ["Analysis or delivery is failing; see the log."]

    def unready(self) -> list[str]:
        worker = self._dispatcher.worker
        if not worker.ready:
            return [*self.unhealthy(), "The worker is starting."]
        return self.unhealthy() + ([str(worker.model_problem)] if worker.model_problem else [])


def _read_bundle(model: str | None) -> Archive | Refusal | None:
    """A wrong setting stops the start. A damaged bundle does not: studies must still be taken."""
    if model is None:
        return None
    try:
        archive = read_archive(model)
    except Damaged as damage:
        return damage
    check_servable(archive.manifest)
    if archive.manifest.provenance.trained_on_phantoms:
        log.warning(PHANTOM_NOTICE)
    return archive


@contextmanager
def _listening(host: str, port: int, option: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise Refusal(
            "cannot-listen",
            f"Cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}.",
            f"Change {option} or the setting host.",
        ) from error


def stop_signal() -> threading.Event:
    """Set by Ctrl-C or SIGTERM."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop
