"""The shipped Orthanc configuration and rule, in a real Orthanc."""

import json
import socket
from base64 import b64encode

import pytest

from support import studies
from support.command import ROOT, Background, peer
from support.network import HOST, free_port, http, until

FOLDER = ROOT / "deploy" / "orthanc"
PASSWORD = "chosenForThisTest"


class Router(Background):
    """As shipped, but on loopback, in a folder of its own, and with shorter waits."""

    def __init__(self, folder, ports):
        self.ports = ports
        configuration = json.loads((FOLDER / "orthanc.json").read_text())
        configuration["DicomModalities"]["nacrad"] |= {"Host": HOST, "Port": ports["nacrad"]}
        configuration |= dict.fromkeys(("StorageDirectory", "IndexDirectory"), str(folder))
        configuration |= {"DicomPort": ports["dicom"], "HttpPort": ports["http"], "StableAge": 1}
        # Orthanc's own job queue is lost in a crash, so the rule must do without it.
        configuration |= {"LuaScripts": [str(folder / "route.lua")], "SaveJobs": False}
        configuration |= {"RemoteAccessAllowed": False, "DicomAlwaysAllowStore": False}
        configuration |= {"DicomCheckModalityHost": True}
        folder.mkdir(exist_ok=True)
        rule = (FOLDER / "route.lua").read_text()
        (folder / "route.lua").write_text(rule.replace("PAUSE_SECONDS = 5", "PAUSE_SECONDS = 0.5"))
        (folder / "orthanc.json").write_text(json.dumps(configuration))
        env = {"ORTHANC_PASSWORD": PASSWORD, "TCP_NODELAY": "1"}
        super().__init__(peer("Orthanc"), folder / "orthanc.json", env=env)
        self.wait_for("Orthanc has started")

    def ask(self, path, body=None):
        login = {"Authorization": "Basic " + b64encode(f"admin:{PASSWORD}".encode()).decode()}
        status, answer = http(self.ports["http"], path, body, login)
        assert status == 200, answer
        return json.loads(answer)

    def store(self, datasets):
        """Gives the study's ID."""
        return [self.ask("/instances", studies.encoded(d)) for d in datasets][-1]["ParentStudy"]

    def crash(self):
        self.process.kill()
        self.process.wait()

        def is_closed(name):
            with socket.socket() as probe:
                return probe.connect_ex((HOST, self.ports[name]))

        # The rule's `sleep` holds the ports until it ends.
        until(lambda: is_closed("dicom") and is_closed("http"))

    def mark(self, study):
        return self.ask(f"/studies/{study}/metadata?expand").get("SentToNacrad")


@pytest.fixture
def ports():
    return {name: free_port() for name in ("dicom", "http", "nacrad")}


@pytest.fixture
def router(running, ports, tmp_path):
    return lambda: running(Router(tmp_path / "orthanc", ports))


@pytest.fixture
def node(serve, ports):
    back = f"ORTHANC@{HOST}:{ports['dicom']}"
    return lambda: serve(dicom_port=ports["nacrad"], send_to=back, allowed_callers="ORTHANC")


def received(node):
    fates = "stored", "repeated", "dropped"
    return [node.metric(f'nacrad_instances_total{{fate="{fate}"}}') for fate in fates]


def test_studies_outlast_outages_and_results_do_not_loop(router, node, ports):
    first, second, third = (studies.small(number)[1] for number in (1, 2, 3))
    orthanc = router()
    assert http(ports["http"], "/patients")[0] == 401
    orthanc.store(second.images)
    study = orthanc.store(studies.everything(first))
    orthanc.wait_for("did not reach nacrad")
    orthanc.crash()

    orthanc = router()
    orthanc.wait_for("did not reach nacrad", 2)
    assert orthanc.mark(study) is None
    nacrad = node()
    nacrad.wait_for("Case 1: card delivered")
    until(lambda: orthanc.mark(study))
    repeated = received(nacrad)[1]
    assert len(orthanc.ask(f"/studies/{study}/series")) == 4

    until(lambda: orthanc.ask(f"/studies/{study}")["IsStable"])
    # The rule works in order, so whatever it would send of the first study comes before this one.
    later = orthanc.store(studies.everything(third))
    until(lambda: orthanc.mark(later))
    size = len(studies.everything(first))
    assert received(nacrad) == [2 * size, repeated, 0]
    assert repeated <= size

    # Images alone stayed in Orthanc, and follow when their segmentation comes.
    orthanc.store([second.seg])
    nacrad.wait_for("Case 3: card delivered")
    assert received(nacrad) == [3 * size, repeated, 0]


@pytest.mark.filterwarnings("ignore:Invalid value for VR UI")
def test_an_object_that_nacrad_refuses_holds_back_nothing_else(router, node):
    study, stray = studies.small(1)[1], studies.small(2)[1].images[0]
    stray.PatientID, stray.StudyInstanceUID = study.seg.PatientID, study.seg.StudyInstanceUID
    stray.SeriesInstanceUID = "not/a/UID"
    nacrad, orthanc = node(), router()
    stored = orthanc.store([stray, *studies.everything(study)])
    nacrad.wait_for("Refused an object")
    nacrad.wait_for("Case 1: card delivered")
    orthanc.wait_for("did not reach nacrad", 2)
    assert orthanc.mark(stored) is None
    assert orthanc.stop() == 0
