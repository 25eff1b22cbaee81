import json
import shutil

import pytest

from nacrad_service.results.record import parse_record
from support.command import ROOT


def released_records(version, tmp_path):
    shutil.unpack_archive(ROOT / "tests" / "released" / f"data-{version}.zip", tmp_path)
    paths = list(tmp_path.glob("results/*.json"))
    assert paths
    return paths


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_released_record_is_read_whole(tmp_path, version):
    for path in released_records(version, tmp_path):
        stored, record = json.loads(path.read_text()), parse_record(path.read_bytes())
        read = json.loads(json.dumps(record.document()))
        for old, new in zip(stored.pop("segments"), read.pop("segments"), strict=True):
            for part in ("prediction", "measurements"):
                assert old.pop(part).items() <= new[part].items()
            assert old.items() <= new.items()
        assert stored.pop("format_version") <= read["format_version"]
        assert stored.items() <= read.items()
        assert sorted(record.lesions, key=lambda lesion: lesion.number) == list(record.segments)
