"""This module answers an association request with the presentation contexts that it accepts."""

import functools
from dataclasses import dataclass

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
from nacrad_service.intake.receiving import KEPT

MAX_PDU_BYTES = 1 << 20
_ACCEPTED, _NO_SUCH_CLASS, _NO_SUCH_SYNTAX = 0, 3, 4
# An unknown class is some maker's private storage class, which a routed study may well hold.
_SERVICES = (StorageServiceClass, VerificationServiceClass, ServiceClass)


@dataclass(frozen=True)
class Terms:
    caller: str
    contexts: dict[int, tuple[str, str]]  # the SOP class and transfer syntax of each accepted one
    undecodable: frozenset[str]  # classes that we keep, offered in no syntax that we can decode
    longest_pdu: int  # that the caller takes
    acceptance: bytes


# A PACS that opens an association for each image makes the same request each time.
@functools.lru_cache(maxsize=16)
def negotiate(request: bytes) -> Terms:
    pdu = A_ASSOCIATE_RQ()
    pdu.decode(request)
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

    length, implementation = MaximumLengthNotification(), ImplementationClassUIDNotification()
    length.maximum_length_received = MAX_PDU_BYTES
    implementation.implementation_class_uid = PYNETDICOM_IMPLEMENTATION_UID
    name = ImplementationVersionNameNotification()  # It is optional, but GDCM needs it.
    name.implementation_version_name = f"NACRAD_{__version__}"[:16]
    primitive.user_information = [length, implementation, name]
    primitive.presentation_context_definition_results_list = results
    return Terms(
        primitive.calling_ae_title.strip(),
        contexts,
        frozenset(refused - {sop_class for sop_class, _ in contexts.values()}),
        longest,
        A_ASSOCIATE_AC(primitive).encode(),
    )


def _answer(context: PresentationContext) -> PresentationContext:
    sop_class, offered = str(context.abstract_syntax), context.transfer_syntax
    usable = [syntax for syntax in KEPT.get(sop_class, offered) if syntax in offered]
    if sop_class not in KEPT and uid_to_service_class(sop_class) not in _SERVICES:
        context.result = _NO_SUCH_CLASS
    else:
        context.result = _ACCEPTED if usable else _NO_SUCH_SYNTAX
    context.transfer_syntax = [uid.UID(next(iter(usable), uid.ImplicitVRLittleEndian))]
    return context
