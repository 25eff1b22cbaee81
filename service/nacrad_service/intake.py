"""The DICOM listener: C-ECHO and C-STORE."""

import logging
import socket
import sqlite3
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import cast

from pydicom import Dataset, uid
from pynetdicom import AE, ALL_TRANSFER_SYNTAXES, AllStoragePresentationContexts, evt
from pynetdicom.events import Event
from pynetdicom.service_class import StorageServiceClass
from pynetdicom.sop_class import register_uid

from nacrad import Refusal
from nacrad.imaging import dicom, seg, segmentation
from nacrad.imaging.slices import MODALITIES, SYNTAXES, slices_of
from nacrad_service.associations import send_at_once
from nacrad_service.cases import Cases, Instance
from nacrad_service.loop import without_values
from nacrad_service.metrics import Metrics
from nacrad_service.settings import Settings

log = logging.getLogger(__name__)

_SUCCESS, _OUT_OF_RESOURCES, _CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
_VERIFICATION = "1.2.840.10008.1.1"
_MAX_SENDERS = 64
_KEPT: dict[str, Sequence[str]] = {**dict.fromkeys(MODALITIES, SYNTAXES), **segmentation.SYNTAXES}

register_uid(seg.LABEL_MAP_STORAGE, "LabelMapSegmentationStorage", StorageServiceClass)


class Intake:
    def __init__(
        self, settings: Settings, cases: Cases, metrics: Metrics, on_arrival: Callable[[], None]
    ) -> None:
        self._cases, self._metrics, self._on_arrival = cases, metrics, on_arrival
        self._ae = AE(settings.ae_title)
        self._ae.maximum_associations = _MAX_SENDERS
        self._ae.maximum_pdu_size = 1 << 20
        self._ae.require_calling_aet = list(settings.allowed_callers)
        self._ae.add_supported_context(_VERIFICATION)
        # A PACS routes whole studies, and must not see a failure for the parts we have no use for.
        storage = {str(context.abstract_syntax) for context in AllStoragePresentationContexts}
        for sop_class in storage | _KEPT.keys():
            self._ae.add_supported_context(
                sop_class, list(_KEPT.get(sop_class, ALL_TRANSFER_SYNTAXES))
            )
        server = self._ae.start_server(
            (settings.host, settings.dicom_port),
            block=False,
            evt_handlers=[
                (evt.EVT_C_STORE, self._store),
                (evt.EVT_CONN_OPEN, send_at_once),
                (evt.EVT_REJECTED, self._rejected),
                (evt.EVT_ACCEPTED, self._accepted),
            ],
        )
        assert server is not None
        # socketserver's backlog of 5 makes simultaneous senders wait for a TCP retry.
        cast(socket.socket, server.socket).listen(_MAX_SENDERS)
        self.port: int = server.server_address[1]

    def stop(self) -> None:
        self._ae.shutdown()

    def _rejected(self, event: Event) -> None:
        log.warning(
            "Rejected %s: it is not in allowed_callers, or too many are sending.", _caller(event)
        )
        self._metrics.refusals.labels("caller-rejected").inc()

    def _accepted(self, event: Event) -> None:
        refused, agreed = (
            {str(context.abstract_syntax) for context in contexts}
            for contexts in (event.assoc.rejected_contexts, event.assoc.accepted_contexts)
        )
        for sop_class in (refused - agreed) & _KEPT.keys():
            name = uid.UID(sop_class).name
            log.warning(
                "%s offers %s only in a compression that is not accepted.", _caller(event), name
            )
            self._metrics.refusals.labels("transfer-syntax").inc()

    def _store(self, event: Event) -> Dataset:
        response = Dataset()
        try:
            fate, response.Status = self._keep(event), _SUCCESS
        except Refusal as refusal:
            log.warning("Refused an object from %s: %s", _caller(event), refusal)
            self._metrics.refusals.labels(refusal.code).inc()
            fate, response.Status = "refused", _CANNOT_UNDERSTAND
            response.ErrorComment = refusal.cause[:64]
        except (OSError, sqlite3.Error) as error:
            log.error("Could not store an object: %s", without_values(error))
            fate, response.Status = "failed", _OUT_OF_RESOURCES
        self._metrics.instances.labels(fate).inc()
        return response

    def _keep(self, event: Event) -> str:
        if event.context.abstract_syntax not in _KEPT:
            return "dropped"
        content = event.encoded_dataset()
        instance = _identify(content)
        if instance is None:
            return "dropped"
        is_new = self._cases.receive(instance, content)
        self._on_arrival()
        return "stored" if is_new else "repeated"


def _caller(event: Event) -> str:
    return repr(event.assoc.requestor.ae_title)


def _identify(content: bytes) -> Instance | None:
    """None for an object that no case can need."""
    with dicom.reading("The object"):
        header = dicom.read(content, pixels=False)
        # Two of these become file names.
        own, series, _ = (
            dicom.uid_of(header, f"{k}InstanceUID") for k in ("SOP", "Series", "Study")
        )
        if segmentation.is_segmentation(header):
            return Instance(own, series, "", segmentation.source_key(header))
        slices = slices_of(header, Path())
        return Instance(own, series, slices[0].frame_uid, None) if slices else None
