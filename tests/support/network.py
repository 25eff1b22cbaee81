"""The service under test, and a PACS for it, on loopback."""

import queue
import socket
import urllib.error
import urllib.request
from unittest import mock

from pydicom import uid
from pydicom.filereader import read_file_meta_info
from pynetdicom import AE, _config, evt

from nacrad_service.network.associations import associate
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
        settings = {"workers": 1, "min_free_megabytes": 0, **settings}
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

    def send_files(self, paths):
        """As they are, each in its own transfer syntax. None where that is not accepted."""
        ae, metas = AE("TESTPACS"), [read_file_meta_info(path) for path in paths]
        kinds = [(meta.MediaStorageSOPClassUID, meta.TransferSyntaxUID) for meta in metas]
        for kind in {*kinds, (uid.CTImageStorage, uid.ExplicitVRLittleEndian)}:
            ae.add_requested_context(*kind)
        association = associate(ae, HOST, self.dicom_port, "NACRAD")
        accepted = {
            (c.abstract_syntax, c.transfer_syntax[0]) for c in association.accepted_contexts
        }
        try:
            with mock.patch.object(_config, "STORE_SEND_CHUNKED_DATASET", True):
                return [
                    association.send_c_store(path).Status if kind in accepted else None
                    for path, kind in zip(paths, kinds, strict=True)
                ]
        finally:
            association.release()

    def send(self, datasets):
        """The status of each C-STORE."""
        association = self.associate({dataset.SOPClassUID for dataset in datasets})
        try:
            return [association.send_c_store(dataset).Status for dataset in datasets]
        finally:
            association.release()


class Pacs:
    """Answers reports with `statuses` in turn, and then with success."""

    def __init__(
        self,
        port=0,
        statuses=(),
        syntax=uid.ExplicitVRLittleEndian,
        sr=uid.Comprehensive3DSRStorage,
    ):
        self.received, self._statuses = queue.Queue(), list(statuses)
        self._ae = AE("PACS")
        self._ae.add_supported_context(sr, syntax)
        self._ae.add_supported_context(uid.SecondaryCaptureImageStorage, syntax)
        self.cards = queue.Queue()
        handlers = [(evt.EVT_C_STORE, self._store)]
        server = self._ae.start_server((HOST, port), block=False, evt_handlers=handlers)
        self.address = f"PACS@{HOST}:{server.server_address[1]}"

    def _store(self, event):
        if event.dataset.Modality != "SR":
            self.cards.put(event.dataset)
            return 0
        self.received.put(event.dataset)
        return self._statuses.pop(0) if self._statuses else 0

    def next(self):
        return self.received.get(timeout=TIMEOUT)

    def stop(self):
        self._ae.shutdown()
