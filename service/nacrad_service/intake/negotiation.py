"""This module answers an association request with the presentation contexts that it accepts."""

import functools
from dataclasses import dataclass
from enum import Enum

from pydicom import uid
from pynetdicom import PYNETDICOM_IMPLEMENTATION_UID
from pynetdicom.pdu import A_ASSOCIATE_AC, A_ASSOCIATE_RQ
from pynetdicom.pdu_primitives import (
    ImplementationClassUIDNotification,
    ImplementationVersionNameNotification,
    MaximumLengthNotification,
)
from pynetdicom.presentation import PresentationContext
from pynetdicom.service_class import ServiceClass, StorageServiceClass, VerificationServiceClass
from pynetdicom.sop_class import uid_to_service_class

from nacrad import __version__
from nacrad_service.intake.inspection import KEPT
from nacrad_service.network.association_items import TITLES, tidied

MAX_PDU_BYTES = 1 << 20
_ACCEPTED, _NO_SUCH_CLASS, _NO_SUCH_SYNTAX = 0, 3, 4
_APPLICATION_CONTEXT = "1.2.840.10008.3.1.1.1"


class Rejection(Enum):
    """A rejection has a result, a source and a reason (PS3.8 9.3.4), and words for the log."""

    PROTOCOL_VERSION = (1, 2, 2), "it speaks another version of the protocol"
    APPLICATION_CONTEXT = (1, 1, 2), "its application context is not DICOM's"
    CALLER = (1, 1, 3), "it is not in allowed_callers"
    BUSY = (2, 3, 2), "too many are sending"

    def __init__(self, codes: tuple[int, int, int], why: str) -> None:
        self.codes, self.why = codes, why


@dataclass(frozen=True)
class Terms:
    caller: str
    contexts: dict[int, tuple[str, str]]  # the SOP class and transfer syntax of each accepted one
    undecodable: frozenset[str]  # classes that we keep, offered in no syntax that we can decode
    longest_pdu: int  # that the caller takes
    acceptance: bytes
    rejection: Rejection | None  # if the request itself calls for one


# A PACS that opens an association for each image makes the same request each time.
@functools.lru_cache(maxsize=16)
def negotiate(request: bytes) -> Terms:
    pdu = A_ASSOCIATE_RQ()
    pdu.decode(tidied(request))
    primitive = pdu.to_primitive()
    results = [_answer(context) for context in primitive.presentation_context_definition_list]
    contexts = {
        int(context.context_id or 0): (
            str(context.abstract_syntax),
            str(context.transfer_syntax[0]),
        )
        for context in results
        if context.result == _ACCEPTED
    }
    refused = {str(c.abstract_syntax) for c in results if c.result == _NO_SUCH_SYNTAX}
    longest = primitive.maximum_length_received or MAX_PDU_BYTES

    rejection = None
    if not pdu.protocol_version & 1:
        rejection = Rejection.PROTOCOL_VERSION
    elif primitive.application_context_name != _APPLICATION_CONTEXT:
        rejection = Rejection.APPLICATION_CONTEXT

    length, implementation = MaximumLengthNotification(), ImplementationClassUIDNotification()
    length.maximum_length_received = MAX_PDU_BYTES
    implementation.implementation_class_uid = PYNETDICOM_IMPLEMENTATION_UID
    name = ImplementationVersionNameNotification()  # It is optional, but GDCM needs it.
    name.implementation_version_name = f"NACRAD_{__version__}"[:16]
    primitive.user_information = [length, implementation, name]
    primitive.presentation_context_definition_results_list = results
    acceptance = bytearray(A_ASSOCIATE_AC(primitive).encode())
    acceptance[TITLES] = request[TITLES]
    return Terms(
        primitive.calling_ae_title.strip(),
        contexts,
        frozenset(refused - {sop_class for sop_class, _ in contexts.values()}),
        longest,
        bytes(acceptance),
        rejection,
    )


def _answer(context: PresentationContext) -> PresentationContext:
    sop_class, offered = str(context.abstract_syntax), context.transfer_syntax
    usable = [syntax for syntax in KEPT.get(sop_class, offered) if syntax in offered]
    if sop_class not in KEPT and not _is_served(uid.UID(sop_class)):
        context.result = _NO_SUCH_CLASS
    else:
        context.result = _ACCEPTED if usable else _NO_SUCH_SYNTAX
    context.transfer_syntax = [uid.UID(next(iter(usable), uid.ImplicitVRLittleEndian))]
    return context


def _is_served(sop_class: uid.UID) -> bool:
    service = uid_to_service_class(sop_class)
    if service is not ServiceClass:
        return service in (StorageServiceClass, VerificationServiceClass)
    if sop_class.keyword:  # pydicom also knows the retired classes, and UIDs that are no class.
        is_class = sop_class.type == "SOP Class"
        return is_class and "Storage" in sop_class.keyword.removeprefix("StorageCommitment")
    # An unknown class is some maker's private storage class, which a routed study may well hold.
    return bool(sop_class)
