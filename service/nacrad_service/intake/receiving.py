"""This module stores, drops or refuses a received object, whichever way it came."""

import logging
import os
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nacrad import Refusal
from nacrad.imaging.dicom import files as dicom
from nacrad_service.intake import inspection
from nacrad_service.intake.inspection import Claims
from nacrad_service.logs import without_values
from nacrad_service.monitoring.metrics import Metrics
from nacrad_service.network.log_limit import limited
from nacrad_service.settings.settings import Settings
from nacrad_service.store.database import Database, DatabaseError
from nacrad_service.store.received.spool import Spool

log = limited(logging.getLogger(__name__))

SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
_STATUSES = {inspection.WRONG_CONTEXT: 0x0122, inspection.WRONG_CLASS: 0xA900}


@dataclass(frozen=True)
class Receipt:
    status: int = SUCCESS
    cause: str = ""
    sop_class: str = ""
    uid: str = ""


class Intake:
    def __init__(
        self, settings: Settings, database: Database, metrics: Metrics, on_due: Callable[[], None]
    ) -> None:
        self._folder, self._floor = database.folder, settings.min_free_megabytes
        self._spool = Spool(database, settings.quiet_seconds)
        self._metrics, self._on_due = metrics, on_due
        self._syncing = ThreadPoolExecutor(16, "sync")

    def stop(self) -> None:
        self._syncing.shutdown()

    def disk_problem(self) -> str | None:
        if self._folder.free_megabytes() < self._floor:
            return f"The data folder has less than {self._floor} MB free."
        return None

    def take(self, sender: str, claims: Claims, pieces: Iterable[bytes]) -> Receipt:
        """Take the pieces of a DICOM file. Success means that it is on disk, or is not needed."""
        start, pieces = inspection.peek(pieces)
        try:
            if not inspection.may_be_needed(start, claims):
                # A PACS routes whole studies, and must not see a failure for the other parts.
                fate, receipt = "dropped", Receipt()
            elif problem := self.disk_problem():
                log.error("Turned away an object from %r: %s", sender, problem)
                fate, receipt = "failed", Receipt(OUT_OF_RESOURCES, problem)
            else:
                with self._metrics.stage("store").time():
                    fate, receipt = self._keep(sender, pieces, claims)
        except Refusal as refusal:
            log.warning("Refused an object from %r: %s", sender, refusal)
            self._metrics.refusals.labels(refusal.code).inc()
            status = _STATUSES.get(refusal.code, CANNOT_UNDERSTAND)
            fate, receipt = "refused", Receipt(status, refusal.cause)
        except (OSError, DatabaseError) as error:
            log.error("Could not store an object: %s", without_values(error))
            fate, receipt = "failed", Receipt(OUT_OF_RESOURCES, "The object could not be stored.")
        self._metrics.instances.labels(fate).inc()
        if receipt.status != SUCCESS:
            return Receipt(receipt.status, receipt.cause, *inspection.names(start))
        return receipt

    def _keep(self, sender: str, pieces: Iterable[bytes], claims: Claims) -> tuple[str, Receipt]:
        descriptor, name = tempfile.mkstemp(dir=self._folder.incoming)
        path = Path(name)
        try:
            with os.fdopen(descriptor, "wb", 1 << 20) as file:
                for piece in pieces:
                    file.write(piece)
                    dicom.check_size(file.tell())
                file.flush()
                self._metrics.received_bytes.inc(file.tell())
                # The disk works while the header is parsed.
                synced = self._syncing.submit(os.fsync, descriptor)
                try:
                    instance, names = inspection.identify(path, claims)
                finally:
                    synced.result()
            receipt = Receipt(SUCCESS, "", *names)
            if instance is None:
                return "dropped", receipt
            is_new, is_due = self._spool.receive(instance, path, sender)
        finally:
            with suppress(FileNotFoundError):
                path.unlink()
        if is_due:
            self._on_due()
        return (
            "dropped" if instance.kind == "scout" else "stored" if is_new else "repeated",
            receipt,
        )
