"""This module stores, drops or refuses a received object, whichever way it came."""

import logging
import os
import tempfile
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nacrad import Refusal
from nacrad.imaging.dicom import files as dicom
from nacrad.imaging.dicom.slices import MODALITIES, SYNTAXES
from nacrad.imaging.segmentations import reading as segmentation
from nacrad_service.logs import without_values
from nacrad_service.monitoring.metrics import Metrics
from nacrad_service.settings.settings import Settings
from nacrad_service.store.database import Database, DatabaseError
from nacrad_service.store.instance import Instance
from nacrad_service.store.received.spool import Spool

log = logging.getLogger(__name__)

SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
# By SOP class, the transfer syntaxes that can be decoded, in order of preference.
KEPT: dict[str, Sequence[str]] = {**dict.fromkeys(MODALITIES, SYNTAXES), **segmentation.SYNTAXES}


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

    def take(
        self, sender: str, sop_class: str | None, pieces: Iterable[bytes], study: str | None = None
    ) -> Receipt:
        """Take the pieces of a DICOM file. Success means that it is on disk, or is not needed.

        `sop_class` and `study` are what the sender says of it, if anything.
        """
        try:
            if sop_class and sop_class not in KEPT:
                # A PACS routes whole studies, and must not see a failure for the other parts.
                fate, receipt = "dropped", Receipt()
            elif problem := self.disk_problem():
                log.error("Turned away an object from %r: %s", sender, problem)
                fate, receipt = "failed", Receipt(OUT_OF_RESOURCES, problem)
            else:
                with self._metrics.stage("store").time():
                    fate, receipt = self._keep(sender, pieces, study)
        except Refusal as refusal:
            log.warning("Refused an object from %r: %s", sender, refusal)
            self._metrics.refusals.labels(refusal.code).inc()
            fate, receipt = "refused", Receipt(CANNOT_UNDERSTAND, refusal.cause)
        except (OSError, DatabaseError) as error:
            log.error("Could not store an object: %s", without_values(error))
            fate, receipt = "failed", Receipt(OUT_OF_RESOURCES, "The object could not be stored.")
        self._metrics.instances.labels(fate).inc()
        return receipt

    def _keep(self, sender: str, pieces: Iterable[bytes], study: str | None) -> tuple[str, Receipt]:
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
                    instance, receipt = _identify(path, study)
                finally:
                    synced.result()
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


def _identify(path: Path, study: str | None) -> tuple[Instance | None, Receipt]:
    """Describe the object. There is no instance for one that no case can need."""
    with dicom.reading("The object"):
        header = dicom.read(path, pixels=False)
        sop_class, uid = (dicom.text(header, key)[:64] for key in ("SOPClassUID", "SOPInstanceUID"))
        receipt, syntax = Receipt(sop_class=sop_class, uid=uid), header.file_meta.TransferSyntaxUID
        if study and dicom.text(header, "StudyInstanceUID") != study:
            raise Refusal(
                "other-study", "It is not of the study in the URL.", "Post it to /studies."
            )
        if not sop_class:
            raise dicom.unreadable("SOPClassUID is missing.")
        if sop_class not in KEPT:
            return None, receipt
        instance = Instance.of(header)
        if syntax not in KEPT[sop_class] and instance.kind != "scout":
            raise Refusal(
                "transfer-syntax", "Its compression is not accepted.", "Send it uncompressed."
            )
        return instance, receipt
