"""The service under test, and a PACS for it, on loopback."""

import queue
import socket
import urllib.error
import urllib.request

from pydicom import uid
from pynetdicom import AE, evt

from nacrad_service.associations import associate
from support.command import NACRAD, TIMEOUT, Background

HOST = "127.0.0.1"


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def http(port, path, body=None):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(f"http://{HOST}:{port}{path}", body, TIMEOUT) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


class Node(Background):
    def __init__(self, data, *options, **settings):
        settings = {"dicom_port": 0, "http_port": 0, "quiet_seconds": 0.5, **settings}
        env = {f"NACRAD_{name.upper()}": str(value) for name, value in settings.items()}
        super().__init__(*NACRAD, "serve", "--data", data, *options, env=env)
        ports = self.wait_for(r"on port (\d+), HTTP on port (\d+)").groups()
        self.dicom_port, self.http_port = map(int, ports)

    def get(self, path):
        status, body = http(self.http_port, path)
        return status, body.decode()

    def associate(self, sop_classes, caller="TESTPACS"):
        ae = AE(caller)
        for sop_class in sop_classes:
            ae.add_requested_context(sop_class, uid.ExplicitVRLittleEndian)
        return associate(ae, HOST, self.dicom_port, "NACRAD")

    def send(self, datasets):
        """The status of each C-STORE."""
        association = self.associate({dataset.SOPClassUID for dataset in datasets})
        try:
            return [association.send_c_store(dataset).Status for dataset in datasets]
        finally:
            association.release()


class Pacs:
    """Answers with `statuses` in turn, and then with success."""

    def __init__(self, port=0, statuses=(), syntax=uid.ExplicitVRLittleEndian):
        self.received, self._statuses = queue.Queue(), list(statuses)
        self._ae = AE("PACS")
        self._ae.add_supported_context(uid.Comprehensive3DSRStorage, syntax)
        handlers = [(evt.EVT_C_STORE, self._store)]
        server = self._ae.start_server((HOST, port), block=False, evt_handlers=handlers)
        self.address = f"PACS@{HOST}:{server.server_address[1]}"

    def _store(self, event):
        self.received.put(event.dataset)
        return self._statuses.pop(0) if self._statuses else 0

    def next(self):
        return self.received.get(timeout=TIMEOUT)

    def stop(self):
        self._ae.shutdown()
