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
        ("host: 0.0.0.0", "needs allowed_callers"),
    ],
)
def test_mistakes_are_named(tmp_path, text, cause):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(Refusal, match=cause):
        Settings.load(tmp_path / "c.yaml")
