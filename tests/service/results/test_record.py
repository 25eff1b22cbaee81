import json
import shutil

import pytest

from nacrad_service.results.record import read_record
from support.command import ROOT


def released_records(version, tmp_path):
    shutil.unpack_archive(ROOT / "tests" / "released" / f"data-{version}.zip", tmp_path)
    paths = list(tmp_path.glob("results/*.json"))
    assert paths
    return paths


@pytest.mark.parametrize("version", [1, 2])
def test_a_released_record_is_read_whole(tmp_path, version):
    for path in released_records(version, tmp_path):
        stored, record = json.loads(path.read_text()), read_record(path)
        read = record.document()
        (stored_segment,), (read_segment,) = stored.pop("segments"), read.pop("segments")
        assert stored.items() <= read.items()
        for part in ("prediction", "measurements"):
            assert stored_segment.pop(part).items() <= read_segment[part].items()
        assert stored_segment.items() <= read_segment.items()
        assert record.lesions == list(record.segments)
