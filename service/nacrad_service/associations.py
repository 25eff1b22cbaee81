"""What every DICOM association of ours needs beyond pynetdicom's defaults."""

import socket
from typing import Any

from pynetdicom import AE, evt
from pynetdicom.association import Association
from pynetdicom.events import Event


def send_at_once(event: Event) -> None:
    """Without this, TCP holds back the short end of a message for up to 40 ms."""
    transport: Any = event.assoc.dul.socket
    transport.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def associate(ae: AE, host: str, port: int, called: str) -> Association:
    """For sending only."""
    association = ae.associate(
        host, port, ae_title=called, evt_handlers=[(evt.EVT_CONN_OPEN, send_at_once)]
    )
    # Under load, pynetdicom's polling thread can take the answer that a request is waiting for,
    # which then times out. A sender has nothing to poll for.
    messages: Any = association.dimse
    wait = messages.get_msg
    messages.get_msg = lambda block=False: wait(True) if block else (None, None)
    return association
