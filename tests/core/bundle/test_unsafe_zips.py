import shutil
import struct
import zipfile

import pytest

from nacrad import Refusal
from nacrad.bundle import archive
from nacrad.bundle.archive import read_archive
from support.command import ROOT

DEMO = ROOT / "models" / "demo"


@pytest.fixture
def zipped(tmp_path):
    shutil.make_archive(tmp_path / "demo", "zip", DEMO)
    return tmp_path / "demo.zip"


def with_members(path, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "a", method) as file:
        for name, content in members.items():
            file.writestr(name, content)
    return path


def test_the_manifest_is_kept_as_it_was_read(zipped):
    assert read_archive(zipped).manifest_file == (DEMO / "manifest.json").read_bytes()


@pytest.mark.parametrize("name", ["../x", "a/../../x", "/x", "..\\x", "C:\\x", "C:x"])
def test_a_member_that_points_outside_though_no_manifest_lists_it(zipped, name):
    with pytest.raises(Refusal, match=r"points outside.*unsafe-bundle"):
        read_archive(with_members(zipped, {name: b"x"}))


@pytest.mark.parametrize(
    ("count", "size", "method", "cause"),
    [
        (1, 40 << 20, zipfile.ZIP_DEFLATED, "unpacks to more than"),
        (1001, 0, zipfile.ZIP_DEFLATED, "more than 1000 members"),
        (1, 1, zipfile.ZIP_BZIP2, "another method"),
    ],
)
def test_a_huge_expansion(zipped, count, size, method, cause):
    members = {f"extra{number}": bytes(size) for number in range(count)}
    with pytest.raises(Refusal, match=f"{cause}.*unsafe-bundle"):
        read_archive(with_members(zipped, members, method))


def test_a_member_that_is_larger_than_it_declares(tmp_path):
    path = with_members(tmp_path / "b.zip", {"manifest.json": bytes(40 << 20)})
    path.write_bytes(path.read_bytes().replace(struct.pack("<I", 40 << 20), struct.pack("<I", 9)))
    with pytest.raises(Refusal, match="missing or unreadable"):
        read_archive(path)


def test_a_folder_is_limited_by_the_bytes_read(monkeypatch):
    monkeypatch.setattr(archive, "MAX_BYTES", (DEMO / "manifest.json").stat().st_size + 1)
    with pytest.raises(Refusal, match="unpacks to more"):
        read_archive(DEMO)
