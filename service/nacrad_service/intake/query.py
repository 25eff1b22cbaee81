"""This module asks a PACS about series by C-FIND, and fetches them by C-MOVE."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydicom import Dataset, uid
from pynetdicom.association import Association
from pynetdicom.status import code_to_category

from nacrad.imaging.dicom import files as dicom
from nacrad.imaging.dicom.slices import MODALITIES
from nacrad_service.network.associations import Link, Unreachable
from nacrad_service.settings.peers import DicomPeer
from nacrad_service.settings.settings import Settings

FIND, MOVE = uid.UID("1.2.840.10008.5.1.4.1.2.2.1"), uid.UID("1.2.840.10008.5.1.4.1.2.2.2")
_MAX_SERIES = 1000
# Some archives say nothing until they have sent a whole series.
_MOVE_SECONDS = 600
_UNKNOWN_DESTINATION = 0xA801


class PacsClient:
    def __init__(self, peer: DicomPeer, settings: Settings) -> None:
        self.link, self._own_title = Link(peer, settings, (FIND, MOVE)), settings.ae_title

    @contextmanager
    def open(self) -> Iterator["Conversation"]:
        with self.link.open() as association:
            if len(association.accepted_contexts) < 2:
                raise Unreachable("it does not offer Study Root C-FIND and C-MOVE")
            try:
                yield Conversation(association, self._own_title)
            except RuntimeError as error:  # The association has ended.
                raise Unreachable("it did not answer") from error


class Conversation:
    def __init__(self, association: Association, own_title: str) -> None:
        self._association, self._own_title = association, own_title

    def image_series(self, study_uid: str) -> dict[str, int | None]:
        """Return the study's CT and MR series, with their counts where the PACS gives them."""
        query = _identifier(study_uid, "")
        query.Modality = query.NumberOfSeriesRelatedInstances = None
        found: dict[str, int | None] = {}
        for number, (status, answer) in enumerate(self._association.send_c_find(query, FIND)):
            _check(status, "C-FIND")
            if number > _MAX_SERIES:
                self._association.abort()
                raise Unreachable(f"it lists over {_MAX_SERIES} series for one study")
            if answer and dicom.text(answer, "Modality") in ("", *MODALITIES.values()):
                count = dicom.text(answer, "NumberOfSeriesRelatedInstances")
                known = count.isdecimal() and int(count) > 0
                found[dicom.text(answer, "SeriesInstanceUID")] = int(count) if known else None
        found.pop("", None)  # which would ask for every series
        return found

    def move(self, study_uid: str, series_uid: str) -> None:
        """Have a series sent to the service itself, whose address the PACS must know."""
        self._association.dimse_timeout = _MOVE_SECONDS
        query = _identifier(study_uid, series_uid)
        for status, _ in self._association.send_c_move(query, self._own_title, MOVE):
            _check(status, "C-MOVE")
        if status.get("NumberOfFailedSuboperations"):
            raise Unreachable("it could not send every image")


def _identifier(study_uid: str, series_uid: str) -> Dataset:
    query = Dataset()
    query.QueryRetrieveLevel = "SERIES"
    query.StudyInstanceUID, query.SeriesInstanceUID = study_uid, series_uid
    return query


def _check(status: Any, request: str) -> None:
    code = status.get("Status")
    if code is None:
        raise Unreachable("it did not answer")
    if code == _UNKNOWN_DESTINATION:
        raise Unreachable("it does not know this service's AE title and address")
    if code_to_category(code) not in ("Success", "Pending", "Warning"):
        raise Unreachable(f"it answered {request} with {code:04X}")
