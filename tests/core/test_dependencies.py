"""The declared versions hold the pinned ones, and are bounded where we use private parts."""

import re
import tomllib
from importlib.metadata import version

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from support.command import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
DECLARED = {
    requirement.name: requirement.specifier
    for group in (PROJECT["dependencies"], *PROJECT["optional-dependencies"].values())
    for requirement in map(Requirement, group)
}
# Each pattern finds a use that the library does not promise to keep working.
PRIVATE = {
    "numba": r"numba\.(core|cpython)",
    "pydicom": r"pydicom\.file(base|reader|writer)",
    "pynetdicom": r"\.dul\.socket|\.dimse\b",
    "scikit-learn": r"\._gamma|_get_support_mask",
    "waitress": r"waitress\.(buffers|channel|parser|server)",
}
SOURCE = "".join(
    path.read_text()
    for package in ("core", "service", "training")
    for path in (ROOT / package).rglob("*.py")
)


def test_every_pin_lies_within_the_declared_versions():
    pins = re.findall(r"^([\w-]+)==(\S+)", (ROOT / "requirements.txt").read_text(), re.MULTILINE)
    assert DECLARED.keys() <= {name for name, _ in pins}
    assert [(n, pin) for n, pin in pins if n in DECLARED and pin not in DECLARED[n]] == []


@pytest.mark.parametrize("name", PRIVATE)
def test_a_library_whose_private_parts_we_use_is_bounded_at_the_tested_release(name):
    assert re.search(PRIVATE[name], SOURCE), "The bound is no longer needed."
    tested = Version(version(name))
    assert f"{tested.major}.{tested.minor + 1}" not in DECLARED[name]


def test_no_other_librarys_private_names_are_imported():
    imports = re.findall(
        r"^\s*(?:from|import) (\w+)[\w.]*(?:\.| import (?:\w+, )*)_[a-z]", SOURCE, re.M
    )
    assert set(imports) <= PRIVATE.keys()
