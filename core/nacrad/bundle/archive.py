"""This module reads and writes a bundle's files, in a folder or a zip, under checksums."""

import hashlib
import io
import itertools
import json
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib import resources
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import TypeAdapter, ValidationError

from nacrad.bundle.manifest import FORMAT_VERSION, FileName, Manifest
from nacrad.bundle.upgrade import upgraded
from nacrad.files import check_vacant, read_at_most
from nacrad.refusal import Refusal, problems

MANIFEST = "manifest.json"
MAX_BYTES = 1 << 29
MAX_MEMBERS = 1000
# Graphs and reports shrink less than 20-fold. Below a few megabytes, no expansion can do harm.
_MAX_EXPANSION, _HARMLESS_BYTES = 100, 1 << 24


class Damaged(Refusal):
    """The bundle exists, but is not what its trainer wrote."""


def damaged(cause: str) -> Damaged:
    return Damaged(
        "altered-bundle",
        f"The bundle has been altered or damaged: {cause}.",
        "Copy it again from its source, or train it again.",
    )


@dataclass(frozen=True)
class Archive:
    """This holds a bundle's content in memory, so that later changes on disk cannot reach it."""

    manifest: Manifest
    files: dict[str, bytes]
    checksum: str
    manifest_file: bytes = b""  # as it was read; empty for a bundle that is not yet written

    def file(self, name: str) -> bytes:
        if name not in self.files:
            raise damaged(f"its manifest does not list {name}")
        return self.files[name]

    def supplements(self) -> list[str]:
        """Return the names of the pages that `nacrad model annotate` added, the oldest first."""
        names = map(supplement_name, itertools.count(1))
        return list(itertools.takewhile(self.files.__contains__, names))


def supplement_name(number: int) -> str:
    return f"supplement-{number}.html"


def shipped(name: str) -> Path:
    return Path(str(resources.files("nacrad_models") / name))


def locate(bundle: str | Path) -> Path:
    """Return the bundle's path, given either that path or the name of a shipped bundle."""
    path = Path(bundle)
    if path.exists():
        return path
    if str(bundle) == path.name and shipped(path.name).is_dir():
        return shipped(path.name)
    raise Refusal("no-bundle", f"There is no bundle at {bundle}.", "Check the path.")


def read_archive(bundle: str | Path) -> Archive:
    """Read a bundle, verify its checksums, and upgrade its manifest if its format is older."""
    read = _reader(locate(bundle))
    manifest_file = read(MANIFEST)
    try:
        document = json.loads(manifest_file)
        stated, version = document.pop("checksum"), document["format_version"]
        listed = TypeAdapter(dict[FileName, str]).validate_python(document["files"])
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise damaged(f"{MANIFEST} is not a manifest") from error
    if stated != _checksum(document):
        raise damaged(f"{MANIFEST} does not match its checksum")
    if version not in range(1, FORMAT_VERSION + 1):
        raise Refusal(
            "bundle-version",
            f"The bundle has format version {version}; this nacrad reads 1 to {FORMAT_VERSION}.",
            "Upgrade nacrad.",
        )
    files = {name: read(name) for name in listed}
    for name, content in files.items():
        if hashlib.sha256(content).hexdigest() != listed[name]:
            raise damaged(f"{name} does not match its checksum")
    del document["files"]
    try:
        manifest = Manifest.model_validate(document)
    except ValidationError as error:
        raise damaged(f"{MANIFEST} is not valid ({problems(error)})") from error
    return Archive(upgraded(manifest), files, stated, manifest_file)


def write_archive(path: Path, manifest: Manifest, files: dict[str, bytes]) -> str:
    """Write a folder, or a zip if the name ends in .zip, and return the bundle's checksum."""
    check_vacant(path)
    document = manifest.model_dump(mode="json")
    document["files"] = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    checksum = _checksum(document)
    text = json.dumps({"checksum": checksum, **document}, indent=1) + "\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as scratch:
        staged = Path(scratch, "bundle")
        for name, content in {MANIFEST: text.encode(), **files}.items():
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).write_bytes(content)
        if path.suffix.lower() == ".zip":
            staged = Path(shutil.make_archive(str(staged), "zip", staged))
        staged.replace(path)
    return checksum


def _checksum(document: dict[str, Any]) -> str:
    """Return the checksum of the manifest's content, which holds every other file's checksum."""
    canonical = json.dumps(document, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def _check_members(members: list[zipfile.ZipInfo], zipped_size: int) -> None:
    """Refuse an unsafe zip by what it declares, before anything is unpacked."""

    def unsafe(cause: str) -> Damaged:
        remedy = "Use the zip that nacrad wrote, or zip the bundle's folder again."
        return Damaged("unsafe-bundle", f"The zip is not safe to open: {cause}.", remedy)

    if len(members) > MAX_MEMBERS:
        raise unsafe(f"it has more than {MAX_MEMBERS} members")
    for member in members:
        # Windows' rules know both separators, and drives.
        name = PureWindowsPath(member.filename)
        if name.anchor or ".." in name.parts:
            raise unsafe(f"its member {member.filename[:80]!r} points outside it")
        # zipfile unpacks the other methods' blocks whole, whatever size they declare.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise unsafe("it is compressed by another method than deflate")
    allowed = min(MAX_BYTES, max(_HARMLESS_BYTES, _MAX_EXPANSION * zipped_size))
    if sum(member.file_size for member in members) > allowed:
        raise unsafe(f"it unpacks to more than {allowed >> 20} MB")


def _reader(path: Path) -> Callable[[str], bytes]:
    not_a_bundle = Refusal(
        "no-bundle", f"{path} is not a bundle.", f"Give the folder or zip that holds {MANIFEST}."
    )
    root: Path | zipfile.Path = path
    if not path.is_dir():
        if path.stat().st_size > MAX_BYTES:
            raise not_a_bundle
        try:
            zipped = zipfile.ZipFile(io.BytesIO(path.read_bytes()))
        except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
            raise (
                damaged("the zip is cut short") if path.suffix == ".zip" else not_a_bundle
            ) from error
        _check_members(zipped.infolist(), path.stat().st_size)
        for member in zipped.infolist():  # PowerShell 5 writes backslashes.
            member.filename = member.filename.replace("\\", "/")
            zipped.NameToInfo[member.filename] = member
        root = zipfile.Path(zipped)
        # Zipping a folder puts its name in front.
        root, *others = [inner for inner in root.iterdir() if (inner / MANIFEST).exists()] or [root]
        if others:
            raise Refusal("no-bundle", f"{path} holds several bundles.", "Zip one of them alone.")
    if not (root / MANIFEST).exists():
        raise not_a_bundle
    left = MAX_BYTES

    def read(name: str) -> bytes:
        nonlocal left
        try:
            with (root / name).open("rb") as file:
                content = read_at_most(file, left)
        except Exception as error:  # zipfile and its codecs raise many types.
            raise damaged(f"{name} is missing or unreadable") from error
        left -= len(content)
        if left < 0:
            raise damaged(f"it unpacks to more than {MAX_BYTES >> 20} MB")
        return content

    return read
