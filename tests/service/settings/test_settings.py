import pytest

from nacrad import Refusal
from nacrad_service.settings.settings import Settings


def test_options_beat_variables_which_beat_the_file(tmp_path, monkeypatch):
    (config := tmp_path / "c.yaml").write_text(
        "dicom_port: 1\nhttp_port: 1\nquiet_seconds: 1\nsend_to: [A@pacs:104, 'B@[::1]:104']"
    )
    monkeypatch.setenv("NACRAD_DICOM_PORT", "2")
    monkeypatch.setenv("NACRAD_HTTP_PORT", "2")
    settings = Settings.load(config, dicom_port=3, model=None)
    assert (settings.dicom_port, settings.http_port, settings.quiet_seconds) == (3, 2, 1)
    assert [destination.host for destination in settings.send_to] == ["pacs", "::1"]
    assert (settings.host, settings.model) == ("127.0.0.1", None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dicom_prot: 104", "dicom_prot: no such setting"),
        ("dicom_port: 99999", "dicom_port"),
        ("send_to: pacs:104", "AET@HOST:PORT"),
        ("dicom_prot:", "dicom_prot: no such setting"),
        ("send_to: {url: 'ftp://pacs'}", "DICOMweb root"),
        ("send_to: {ae_title: A, host: pacs, port: 1, tsl: true}", "tsl: no such setting"),
        ("allowed_callers: [CT@scanner]", "not a host name"),
        ("_env_file: x", "_env_file: no such setting"),
        ("tls_certificate: absent.pem", "tls_certificate"),
        ("keep_images_days: 0", "keep_images_days"),
        ("host: 0.0.0.0", "needs allowed_callers"),
    ],
)
def test_mistakes_are_named(tmp_path, text, cause):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(Refusal, match=cause):
        Settings.load(tmp_path / "c.yaml")


def test_a_mistyped_variable_is_an_error_but_a_foreign_one_is_not(monkeypatch):
    monkeypatch.setenv("NACRAD_PORT", "tcp://10.0.0.1:11112")
    monkeypatch.setenv("NACRAD_SEND_TO", '[{"ae_title": "A", "host": "a", "port": 1, "tls": true}]')
    assert Settings.load().send_to[0].tls
    monkeypatch.setenv("NACRAD_SENDTO", "A@pacs:104")
    with pytest.raises(Refusal, match="NACRAD_SENDTO: no such setting"):
        Settings.load()


def test_a_password_in_a_url_is_kept_out_of_its_name():
    settings = Settings.load(send_to="https://me:s%40cret@pacs:8042/dicom-web/studies/")
    ((name, peer),) = settings.destinations.items()
    assert name == "https://pacs:8042/dicom-web"
    assert (peer.username, peer.password.get_secret_value()) == ("me", "s@cret")
    assert "s@cret" not in repr(settings)


@pytest.mark.parametrize(
    "line",
    [
        "send_to: {url: 'https://h', username: n, password: @S3cretPw}",
        "send_to: {url: 'https://h', username: n, password: !S3cretPw x}",
        "send_to: ['https://n:S3cret#Pw@host']",
        "send_to: ['https://n:2024/S3cret@host']",
        "send_to: 'https://n:S3cret,Pw@host'",
    ],
)
def test_an_error_quotes_no_password(tmp_path, line):
    (tmp_path / "c.yaml").write_text(line)
    with pytest.raises(Refusal) as refused:
        Settings.load(tmp_path / "c.yaml")
    assert "S3cret" not in str(refused.value)


def test_values_as_people_write_them(tmp_path):
    (tmp_path / "c.yaml").write_text(
        "keep_images_days:\nkeep_unclaimed_days: For ever\nkeep_results_days: 030\n"
        "ae_title: 1234\nallowed_callers: [0123, PACS@10.1.2.3/24]"
    )
    found = Settings.load(tmp_path / "c.yaml")
    assert found.keep_images_days == found.keep_unclaimed_days == float("inf")
    assert (found.keep_results_days, found.ae_title) == (30, "1234")
    assert found.allowed_callers[0].ae_title == "0123"
    assert found.allowed_callers[1].matches("PACS", "10.1.2.99")
