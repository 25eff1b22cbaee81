"""The kernel cache as the image uses it."""

import os
import sys

from support.command import run

KERNEL = """
import sys
from nacrad.kernels import kernel

@kernel
def twice(x):
    return 2 * x

print(twice(3), *[twice(0.25) for _ in sys.argv[1:]], sum(twice.stats.cache_hits.values()))
"""


def test_a_read_only_cache_is_used_and_never_written(tmp_path):
    (script := tmp_path / "kernels.py").write_text(KERNEL)
    cache = tmp_path / "cache"
    env = os.environ | {"NUMBA_CACHE_DIR": str(cache), "NUMBA_CPU_NAME": "generic"}
    assert run(sys.executable, script, env=env).stdout.split() == ["6", "0"]

    def state():
        """A folder's time also changes when Numba merely tries whether it can write there."""
        return {path: path.stat().st_mtime_ns for path in cache.rglob("*")}

    before, env["NACRAD_KERNELS_READ_ONLY"] = state(), "1"
    assert run(sys.executable, script, "a new type", env=env).stdout.split() == ["6", "0.5", "1"]
    assert state() == before
