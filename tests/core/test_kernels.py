"""A cached kernel is compiled again when anything that goes into it changes, and only then."""

import os
import shutil
import sys

import pytest

from support.command import run

FILES = {
    "caller": """
import callee
import constants
from constants import Pair
from callee import shifted
from nacrad.kernels import kernel

@kernel
def total(pair: Pair):
    return later(pair.first), shifted(0), constants.TABLE[1]

@kernel
def later(x):
    return callee.scaled(x)

print(*total(Pair(first=1, second=2)), sum(total.stats.cache_hits.values()))
""",
    "callee": """
from constants import SHIFT
from inner import base
from nacrad.kernels import inlined, kernel

@kernel
def scaled(x):
    return 10 * x + base()

@inlined
def shifted(x):
    return x + SHIFT
""",
    "inner": """
from nacrad.kernels import summing_kernel

@summing_kernel
def base():
    return 100
""",
    "constants": """
from typing import NamedTuple
import numpy as np

SHIFT = 3
TABLE = np.array([0.25, 0.5])

class Pair(NamedTuple):
    first: int; second: int
""",
}


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "installed").mkdir()
    for name, source in FILES.items():
        (folder / f"{name}.py").write_text(source)
    assert results(folder) == "110 3 0.5 0"
    return folder


def results(folder):
    """Return the caller's three values, and 1 if it came from the cache."""
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "NUMBA_CACHE_DIR": ""}
    return run(sys.executable, folder / "caller.py", env=env).stdout.strip()


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_an_edit_to_another_file_reaches_the_caller(folder):
    for name, old, new, expected in [
        ("callee", "10 * x", "20 * x", "120 3 0.5 0"),
        ("inner", "100", "300", "320 3 0.5 0"),
        ("callee", "x + SHIFT", "x - SHIFT", "320 -3 0.5 0"),
        ("constants", "SHIFT = 3", "SHIFT = 4", "320 -4 0.5 0"),
        ("constants", "0.5]", "0.75]", "320 -4 0.75 0"),
        ("constants", "first: int; second: int", "second: int; first: int", "320 -4 0.75 0"),
    ]:
        edit(folder / f"{name}.py", old, new)
        assert results(folder) == expected


def test_the_cache_serves_another_folder_time_and_cpu(folder):
    moved = shutil.move(folder, folder.with_name("moved"))
    for path in moved.glob("*.py"):
        os.utime(path, (1e9, 1e9))
    # NumPy's logarithms differ by this much between CPUs.
    edit(moved / "constants.py", "0.25", "np.nextafter(0.25, 1)")
    assert results(moved) == "110 3 0.5 1"
