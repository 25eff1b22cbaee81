import pytest

from nacrad import Refusal
from nacrad_service.settings import Settings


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
        ("allowed_callers: [CT@scanner]", "network"),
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
