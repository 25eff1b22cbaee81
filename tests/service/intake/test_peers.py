"""Peers that stall, flood, or speak the protocols in unusual ways. They share one service."""

import json
import select
import socket
import struct
import threading
from contextlib import ExitStack, suppress
from http.client import HTTPConnection

import pytest
from pydicom import uid
from pynetdicom.dsutils import encode
from pynetdicom.pdu import A_ASSOCIATE_AC

from nacrad_service.intake.listener import MAX_SENDERS
from nacrad_service.intake.negotiation import negotiate
from nacrad_service.network.associations import Link
from nacrad_service.network.log_limit import MAX_ALIKE
from nacrad_service.settings.peers import DicomPeer
from nacrad_service.settings.settings import Settings
from nacrad_service.web import multipart
from nacrad_service.web.server import MAX_UPLOADS, MAX_WAITING
from support.command import TIMEOUT, peer, run
from support.encodings import item
from support.network import HOST, Node, http, password, until
from support.studies import encoded, small

pytestmark = pytest.mark.filterwarnings("ignore")
CT, PET = uid.CTImageStorage, uid.PositronEmissionTomographyImageStorage
VERIFICATION, EXPLICIT = "1.2.840.10008.1.1", uid.ExplicitVRLittleEndian
ACCEPTED, REJECTED = 2, 3
STORED, FAILED, OTHER_FAILURES = "00081199", "00081198", "0008119A"
# It is well below the 30 s after which the service closes a silent connection anyway.
PROMPT_SECONDS = 15


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    data = tmp_path_factory.mktemp("peers") / "data"
    started = Node(data, allowed_callers="TESTPACS")
    started.data, started.secret = data, password(data)
    yield started
    started.stop()


@pytest.fixture(scope="module")
def study():
    return small(shape=(18, 30, 30))[1]


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def to(port, content=b""):
            connection = stack.enter_context(socket.create_connection((HOST, port), TIMEOUT))
            connection.sendall(content)
            return connection

        yield to


def pdu(kind, body):
    return struct.pack(">BxI", kind, len(body)) + body


def pdu_item(kind, value):
    return struct.pack(">BxH", kind, len(value)) + value


def read_pdu(connection):
    kind, length = struct.unpack(">BxI", connection.recv(6, socket.MSG_WAITALL))
    return kind, connection.recv(length, socket.MSG_WAITALL)


def association(
    sop_class=CT,
    kind=1,
    title=b"TESTPACS        ",
    version=1,
    application=b"1.2.840.10008.3.1.1.1",
    name=b"TEST",
    padding=b"",
    extra=b"",
    in_context=b"",
    in_user=b"",
):
    """An A-ASSOCIATE-RQ with one context, or the -AC that accepts it."""
    abstract = pdu_item(0x30, sop_class.encode() + padding) if kind == 1 else b""
    context = b"\1\0\0\0" + abstract + in_context + pdu_item(0x40, EXPLICIT.encode() + padding)
    user = pdu_item(0x51, struct.pack(">I", 16384)) + in_user + pdu_item(0x52, b"1.2.3" + padding)
    items = [
        pdu_item(0x10, application + padding),
        extra,
        pdu_item(0x1F + kind, context),
        pdu_item(0x50, user + pdu_item(0x55, name)),
    ]
    return pdu(kind, struct.pack(">Hxx", version) + title * 2 + bytes(32) + b"".join(items))


def fragment(flags, content):
    return pdu(4, struct.pack(">IBB", len(content) + 2, 1, flags) + content)


def store_command(sop_class):
    command = item(AffectedSOPClassUID=sop_class, AffectedSOPInstanceUID="1.2.3", MessageID=1)
    command.CommandField, command.CommandDataSetType = 1, 0
    return fragment(3, encode(command, True, True))


def c_store(connection, sop_class, content):
    connection.sendall(store_command(sop_class) + fragment(2, content))
    answer = read_pdu(connection)[1]
    return struct.unpack_from("<H", answer, answer.index(b"\0\0\0\x09\2\0\0\0") + 8)[0]


@pytest.fixture
def associated(node, connect):
    def with_class(sop_class=CT):
        connection = connect(node.dicom_port, association(sop_class))
        assert read_pdu(connection)[0] == ACCEPTED
        return connection

    return with_class


def post(node, body, parameters='type="application/dicom"; boundary=b'):
    headers = {
        "Content-Type": f"multipart/related; {parameters}",
        "Authorization": f"Bearer {node.secret}",
    }
    status, answer = http(node.http_port, "/dicom-web/studies", body, headers)
    return status, json.loads(answer)


def test_a_cut_object_fails_by_name_and_the_good_copy_stays(node, associated, study):
    for dataset in (study.images[0], study.seg):
        connection, whole = associated(dataset.SOPClassUID), encode(dataset, False, True)
        assert c_store(connection, dataset.SOPClassUID, whole) == 0
        assert c_store(connection, dataset.SOPClassUID, whole[:-100]) == 0xC000
        status, answer = node.stow([encoded(dataset)[:-100]], node.secret)
        (failure,) = answer[FAILED]["Value"]
        assert [status, *(failure[tag]["Value"][0] for tag in sorted(failure))] == [
            *(409, "The pixel data is cut short or damaged."),
            *(dataset.SOPClassUID, dataset.SOPInstanceUID, 0xC000),
        ]
        (stored,) = (node.data / "spool").rglob(f"{dataset.SOPInstanceUID}.dcm")
        assert stored.read_bytes().endswith(whole)


def test_an_object_of_another_study_fails_by_name(node, study):
    _, answer = node.stow([encoded(study.seg)], node.secret, "/dicom-web/studies/1.2.3")
    assert answer[FAILED]["Value"][0]["00081155"]["Value"] == [study.seg.SOPInstanceUID]


@pytest.mark.parametrize(
    ("context", "command", "status"),
    [
        (VERIFICATION, CT, 0x0122),
        (VERIFICATION, VERIFICATION, 0x0122),
        (PET, CT, 0x0122),
        (CT, PET, 0x0122),
        (PET, PET, 0xA900),
        ("1.2.3.4", "1.2.3.4", 0xA900),
        (uid.MRImageStorage, uid.MRImageStorage, 0xA900),
        (CT, CT, 0),
    ],
)
def test_a_ct_under_another_class(associated, study, context, command, status):
    connection, content = associated(context), encode(study.images[1], False, True)
    assert [c_store(connection, command, content) for _ in range(2)] == [status] * 2


ODDITIES = [
    {"extra": pdu_item(0x60, b"new")},
    {"in_context": pdu_item(0x41, b"new")},
    {"in_user": pdu_item(0x7F, b"new") + pdu_item(0x5A, b"")},
    {"title": b"TESTPACS".ljust(16, b"\0")},
    {"padding": b"\0"},
    {"version": 3},
    *({"name": name} for name in (b"V1\0\0", b" " * 16, b"", "Größe".encode(), b"X" * 17)),
]


@pytest.mark.parametrize("oddity", ODDITIES)
def test_an_odd_request_is_accepted(node, connect, study, oddity):
    request = association(**oddity)
    connection = connect(node.dicom_port, request)
    kind, answer = read_pdu(connection)
    assert (kind, answer[4:36]) == (ACCEPTED, request[10:42])
    assert c_store(connection, CT, encode(study.images[1], False, True)) == 0


@pytest.mark.parametrize("oddity", [*ODDITIES, {"title": b"\xff" * 16}])
def test_an_odd_acceptance_is_understood(oddity):
    def accept():
        with server.accept()[0] as connection:
            read_pdu(connection)
            # A context that is rejected need not name a transfer syntax.
            extra = oddity.get("extra", b"") + pdu_item(0x21, b"\3\0\3\0" + pdu_item(0x40, b""))
            connection.sendall(association(kind=ACCEPTED, **oddity | {"extra": extra}))
            read_pdu(connection)
            connection.sendall(pdu(6, bytes(4)))

    with socket.create_server((HOST, 0)) as server:
        threading.Thread(target=accept, daemon=True).start()
        pacs = DicomPeer(ae_title="PACS", host=HOST, port=server.getsockname()[1])
        with Link(pacs, Settings(), [CT, PET]).open() as opened:
            assert [context.abstract_syntax for context in opened.accepted_contexts] == [CT]
            assert opened.acceptor.maximum_length == 16384


@pytest.mark.parametrize(
    ("fault", "codes"),
    [
        ({"application": b"1.2.3"}, [1, 1, 2]),
        ({"version": 2}, [1, 2, 2]),
        ({"title": bytes(16)}, [1, 1, 3]),
    ],
)
def test_a_wrong_request_is_rejected(node, connect, fault, codes):
    answer = read_pdu(connect(node.dicom_port, association(**fault)))
    assert answer == (REJECTED, bytes([0, *codes]))


@pytest.mark.parametrize(
    ("sop_class", "result"),
    [
        ("1.2.840.10008.5.1.4.1.1.6", 0),  # the retired ultrasound image
        ("1.2.840.10008.5.1.1.29", 0),  # a hardcopy image
        ("1.3.12.2.1107.5.9.1", 0),
        ("1.2.840.10008.5.1.4.1.2.2.1", 3),
        ("1.2.840.10008.5.1.4.32.1", 3),  # a retired worklist
        ("1.2.840.10008.1.20.2", 3),  # the retired storage commitment
        ("1.2.840.10008.5.1.4.1.1.201.1.1", 3),  # an instance with "Storage" in its name
        (EXPLICIT, 3),
    ],
)
def test_only_storage_classes_are_accepted(sop_class, result):
    (answer := A_ASSOCIATE_AC()).decode(negotiate(association(sop_class)).acceptance)
    assert answer.presentation_context[0].result == result


def keep_sending(connections, content, stop):
    while not stop.wait(0.1):
        for connection in connections:
            with suppress(OSError):
                connection.sendall(content)


@pytest.fixture
def sending():
    stop = threading.Event()
    yield lambda *arguments: threading.Thread(target=keep_sending, args=(*arguments, stop)).start()
    stop.set()


UNENDING = store_command(PET) + struct.pack(">BxIIBB", 4, 1 << 29, (1 << 29) - 4, 1, 2)


@pytest.mark.parametrize("manner", ["idle", "stalled", "trickling"])
def test_stalled_senders_make_room(node, associated, sending, study, tmp_path, manner):
    until(lambda: node.metric("nacrad_senders") == 0)
    steady, *stalled = (associated(PET) for _ in range(MAX_SENDERS))
    for connection in [steady] if manner == "idle" else [steady, *stalled]:
        connection.sendall(UNENDING)
    sending([steady], bytes(20_000))
    sending(stalled if manner == "trickling" else [], b"\0")
    (path := tmp_path / "image.dcm").write_bytes(encoded(study.images[2]))
    sent = run(peer("storescu"), "-aet", "TESTPACS", HOST, node.dicom_port, path)
    assert (sent.returncode, sent.stderr) == (0, "")
    assert not is_closed(steady)
    assert sum(map(is_closed, stalled)) == 1


def test_busy_senders_keep_their_places(node, associated, connect, sending):
    until(lambda: node.metric("nacrad_senders") == 0)
    busy = [associated(PET) for _ in range(MAX_SENDERS)]
    for connection in busy:
        connection.sendall(UNENDING)
    sending(busy, bytes(20_000))
    assert read_pdu(connect(node.dicom_port, association())) == (REJECTED, bytes([0, 2, 3, 2]))
    assert not any(map(is_closed, busy))


def is_closed(connection):
    """The service has nothing else to say on these connections."""
    (events := select.poll()).register(connection, select.POLLIN)
    return bool(events.poll(0))


def upload_start(secret, length):
    return (
        f"POST /dicom-web/studies HTTP/1.1\r\nAuthorization: Bearer {secret}\r\n"
        f"Content-Type: multipart/related; boundary=b\r\nContent-Length: {length}\r\n\r\n"
    ).encode()


@pytest.mark.parametrize("manner", ["silent", "in a header", "in a body", "in a user's upload"])
def test_slow_http_clients_make_room(node, connect, study, manner):
    body = b"--b\r\n\r\n" + encoded(study.images[3]) + b"\r\n--b--" + bytes(100_000)
    upload = connect(node.http_port, upload_start(node.secret, len(body)) + body[:100])
    start = {
        "silent": b"",
        "in a header": b"GET /healthz HT",
        "in a body": upload_start("wrong", 1 << 20),
        "in a user's upload": upload_start(node.secret, 1 << 20),
    }[manner]
    assert node.get("/healthz")[0] == 200
    for _ in range(MAX_UPLOADS + MAX_WAITING + 50):
        connect(node.http_port, start)
    probe = HTTPConnection(HOST, node.http_port, PROMPT_SECONDS)
    probe.request("GET", "/healthz")
    assert probe.getresponse().status == 200
    assert post(node, body)[0] == 200
    if manner == "in a user's upload":
        assert is_closed(upload)
    else:
        upload.sendall(body[100:])
        assert upload.recv(12) == b"HTTP/1.1 200"


def test_too_many_parts_and_many_bad_ones(node, study):
    before = len(node.log.splitlines())
    first, part = b"--b\r\n\r\n" + encoded(study.images[4]) + b"\r\n", b"--b\r\n\r\nx\r\n"
    assert post(node, first + part * multipart.MAX_PARTS + b"--b--")[0] == 413
    assert not list(node.data.rglob(f"{study.images[4].SOPInstanceUID}.dcm"))
    status, answer = post(node, part * 1000 + b"--b--")
    assert (status, len(answer[OTHER_FAILURES]["Value"])) == (409, 1000)
    for _ in range(2 * MAX_ALIKE):
        assert node.stow([], "wrong")[0] == 401
    node.wait_for("Rejected a login .* More lines like this are left out")
    assert len(node.log.splitlines()) - before <= MAX_ALIKE


@pytest.mark.parametrize(
    ("parameters", "boundary", "headers"),
    [
        ("type=application/dicom; boundary=--=_Part_1.2=", b"--=_Part_1.2=", b"A: b\r\n"),
        ('Boundary="a;b c"; TYPE="Application/DICOM"', b"a;b c", b""),
        ("boundary=b", b"b", b"Content-Type: application/dicom;\r\n\ttransfer-syntax=1.2\r\n"),
        ("boundary=b", b"b", b"Content-Type:\r\n application/dicom\r\nX-Empty:\r\n"),
    ],
)
def test_ways_of_writing_multipart(node, study, parameters, boundary, headers):
    images = study.images[5:7]
    parts = (b"--%b \t\r\n%b\r\n%b\r\n" % (boundary, headers, encoded(i)) for i in images)
    status, answer = post(node, b"".join(parts) + b"--%b--\r\n" % boundary, parameters)
    stored = [each["00081155"]["Value"][0] for each in answer[STORED]["Value"]]
    assert (status, stored) == (200, [image.SOPInstanceUID for image in images])
