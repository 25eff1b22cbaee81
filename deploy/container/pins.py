"""Prints the entries of requirements.txt, with their hashes, that the base install needs.

It runs at build time, so there is no second list to fall behind. A dependency that
requirements.txt does not pin, or pins to a version that pyproject.toml excludes, stops the build.
"""

import json
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path


def entries(requirements: str) -> list[str]:
    return re.findall(r"^\w.*(?:\n +--hash.*)*", requirements, re.MULTILINE)


def select(pinned: list[str], needed: set[str]) -> list[str]:
    names = {re.sub(r"[-_.]+", "-", name).lower() for name in needed}
    chosen = [entry for entry in pinned if entry.partition("==")[0] in names]
    if missing := names - {entry.partition("==")[0] for entry in chosen}:
        sys.exit(f"requirements.txt does not pin {', '.join(sorted(missing))}. Export it again.")
    return chosen


def resolve(dependencies: list[str], pinned: list[str]) -> set[str]:
    """Wheels only, so nothing that is downloaded runs before its hash is checked."""
    with tempfile.TemporaryDirectory() as scratch:
        versions, report = Path(scratch, "versions.txt"), Path(scratch, "report.json")
        versions.write_text("\n".join(entry.partition(" \\")[0] for entry in pinned))
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--dry-run", "--ignore-installed"]
        options = ["--only-binary=:all:", f"--constraint={versions}", f"--report={report}"]
        subprocess.run([*pip, *options, *dependencies], check=True, stdout=sys.stderr)
        return {found["metadata"]["name"] for found in json.loads(report.read_text())["install"]}


if __name__ == "__main__":
    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    pinned = entries(Path("requirements.txt").read_text())
    print(*select(pinned, resolve(project["dependencies"], pinned)), sep="\n")
