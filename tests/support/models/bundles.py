"""Bundles with other names, other validations and faults, made from a released one."""

import io
import zipfile

from nacrad.bundle.archive import read_archive, write_archive
from support.command import ROOT

RELEASED = ROOT / "tests" / "released" / "bundle-3.zip"
ALL = ("combined", "imaging", "clinical")


def bundle(path, useful=ALL, swapped=False, **changes):
    """Write a bundle of which only the `useful` variants beat chance, and return its checksum.

    With `swapped`, its checksums are right, but it does not reproduce its reference cases.
    """
    archive = read_archive(RELEASED)

    def judged(variant):
        validation = variant.validation.model_copy(update={"beats_chance": variant.name in useful})
        return variant.model_copy(update={"validation": validation})

    changes = {"name": path.stem, "notes": (f"Written as {path.name}.",), **changes}
    changes["variants"] = tuple(map(judged, archive.manifest.variants))
    files = archive.files | ({"imaging.onnx": archive.files["combined.onnx"]} if swapped else {})
    return write_archive(path, archive.manifest.model_copy(update=changes), files)


def stored_copy(data, checksum):
    return data / "models" / f"{checksum}.zip"


def zipped(folder, **more):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as packed:
        for path in filter(lambda path: path.is_file(), folder.rglob("*")):
            packed.write(path, path.relative_to(folder))
        for name, content in more.items():
            with packed.open(name, "w") as file:
                for piece in content:
                    file.write(piece)
    return buffer.getvalue()
