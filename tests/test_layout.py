"""These tests hold the parts of the layout that import-linter cannot see."""

import ast
from collections import Counter

from support.command import ROOT

PACKAGES = [ROOT / name for name in ("core", "service", "training")]
SOURCES = [path for package in PACKAGES for path in package.rglob("*.py")]


def nodes(path):
    return ast.walk(ast.parse(path.read_bytes()))


def test_no_folder_holds_more_than_16_modules():
    others = [path for name in ("tests", "benchmarks") for path in (ROOT / name).rglob("*.py")]
    counts = Counter(path.parent for path in SOURCES + others)
    assert {folder: count for folder, count in counts.items() if count > 16} == {}


def test_no_two_classes_share_a_name():
    counts = Counter(n.name for path in SOURCES for n in nodes(path) if isinstance(n, ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1] == []


def test_only_the_store_runs_sql_on_the_connections_that_it_hands_out():
    runners = {
        path
        for path in (ROOT / "service").rglob("*.py")
        for node in nodes(path)
        if isinstance(node, ast.Attribute) and node.attr.startswith("execute")
    }
    assert runners
    assert [path for path in runners if "store" not in path.relative_to(ROOT).parts] == []
