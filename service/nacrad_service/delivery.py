"""Sends the outbox to one destination by C-STORE, until it accepts."""

import logging
import time

from pydicom import Dataset, dcmread, uid
from pydicom.errors import InvalidDicomError
from pynetdicom import AE
from pynetdicom.association import Association
from pynetdicom.status import code_to_category

from nacrad_service.associations import associate
from nacrad_service.data_folder import DataFolder, result_path
from nacrad_service.loop import Loop
from nacrad_service.metrics import Metrics
from nacrad_service.outbox import Letter, Outbox
from nacrad_service.settings import Destination, Settings

log = logging.getLogger(__name__)

_LONGEST_PAUSE = 300.0
# A report holds no 3D coordinates, so it is also valid as the older class.
_REPORT_CLASSES = (uid.Comprehensive3DSRStorage, uid.ComprehensiveSRStorage)
_CONNECT_SECONDS, _ANSWER_SECONDS = 5, 30


class Courier:
    def __init__(
        self, destination: Destination, settings: Settings, outbox: Outbox, metrics: Metrics
    ) -> None:
        self._destination, self._outbox, self._metrics = destination, outbox, metrics
        self._results, self._first_pause = DataFolder(settings.data).results, settings.retry_seconds
        self._ae = AE(settings.ae_title)
        self._ae.connection_timeout = _CONNECT_SECONDS
        self._ae.acse_timeout = self._ae.dimse_timeout = _ANSWER_SECONDS
        for sop_class in (*_REPORT_CLASSES, uid.SecondaryCaptureImageStorage):
            self._ae.add_requested_context(
                sop_class, [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
            )
        self.loop = Loop(f"delivery to {destination}", self._step)

    def stop(self) -> None:
        self.loop.stop(self._ae.shutdown)

    def _step(self) -> float:
        pending, now = self._outbox.pending(str(self._destination)), time.time()
        due = [letter for letter in pending if letter.due <= now]
        if not due:
            return pending[0].due - now if pending else _LONGEST_PAUSE
        association = self._associate()
        try:
            for letter in due:
                self._record(letter, self._send(association, letter))
        finally:
            if association:
                association.release()
        return 0

    def _associate(self) -> Association | None:
        to = self._destination
        try:
            return associate(self._ae, to.host, to.port, to.ae_title)
        except OSError:
            return None

    def _send(self, association: Association | None, letter: Letter) -> str | None:
        """What went wrong, or None."""
        if association is None:
            return "its host name is unknown"
        if association.is_rejected:
            return "it rejected the association"
        accepted = {context.abstract_syntax for context in association.accepted_contexts}
        usable = _REPORT_CLASSES if letter.form == "report" else (uid.SecondaryCaptureImageStorage,)
        sop_class = next((candidate for candidate in usable if candidate in accepted), None)
        if sop_class is None:
            refused = association.rejected_contexts
            return f"it does not accept {usable[0].name}" if refused else "it did not answer"
        try:
            dataset = dcmread(result_path(self._results, letter.result_uid, letter.form))
        except (OSError, InvalidDicomError):
            return "the stored file cannot be read"
        if sop_class != dataset.SOPClassUID:
            _recast(dataset, sop_class)
        try:
            status = association.send_c_store(dataset).get("Status")
        except RuntimeError:  # The association was never made, or has ended.
            status = None
        if status is None:
            return "it did not answer"
        stored = code_to_category(status) in ("Success", "Warning")
        return None if stored else f"it answered {status:04X}"

    def _record(self, letter: Letter, problem: str | None) -> None:
        self._metrics.deliveries.labels("failed" if problem else "delivered").inc()
        if problem is None:
            self._outbox.mark_delivered(letter)
            log.info("Case %d: %s delivered to %s.", letter.case_id, letter.form, self._destination)
            return
        pause = min(self._first_pause * 2 ** min(letter.attempts, 20), _LONGEST_PAUSE)
        self._outbox.retry_at(letter, time.time() + pause)
        log.warning(
            "Case %d: %s not delivered to %s: %s. Trying again in %g s.",
            *(letter.case_id, letter.form, self._destination, problem, pause),
        )


def _recast(report: Dataset, sop_class: uid.UID) -> None:
    report.SOPClassUID = report.file_meta.MediaStorageSOPClassUID = sop_class
    for study in report.get("PredecessorDocumentsSequence", ()):
        study.ReferencedSeriesSequence[0].ReferencedSOPSequence[0].ReferencedSOPClassUID = sop_class
