"""The pages of an upgraded data folder say no more than its old results do."""

import shutil

import pytest

from support.command import ROOT
from support.network import http, password


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_old_cases_page_is_true(serve, tmp_path, version):
    shutil.unpack_archive(ROOT / "tests" / "released" / f"data-{version}.zip", tmp_path / "data")
    node = serve(workers=1)
    headers = {"Authorization": f"Bearer {password(tmp_path / 'data', role='clinician')}"}
    status, page = http(node.http_port, "/cases/1", None, headers)
    assert status == 200
    assert b"Estimated from the images alone (the imaging variant)." in page
    assert b"Undecided" not in page
    assert b"no such input" not in page
    assert (b"the result was made without it" in page) == (version > 1)
