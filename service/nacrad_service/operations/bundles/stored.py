"""This module checks the copies of bundles in the data folder, quickly enough for every page."""

from functools import lru_cache
from pathlib import Path

from nacrad import Refusal
from nacrad.bundle.archive import read_archive
from nacrad_service.operations.bundles.summary import Summary, summarise
from nacrad_service.store.data_folder import DataFolder


def examine(folder: DataFolder, checksum: str) -> Summary | Refusal:
    """Return the summary of the stored bundle, or its fault. Only a changed file is read again."""
    path = folder.model(checksum)
    try:
        found = path.stat()
        return _read(path, checksum, (found.st_ino, found.st_size, found.st_ctime_ns))
    except FileNotFoundError:
        return _fault("Its bundle is missing from the data folder.")
    except OSError as error:
        return _fault(f"Its bundle in the data folder cannot be read: {error.strerror}.")


@lru_cache(maxsize=1000)
def _read(path: Path, checksum: str, _file_state: tuple[int, ...]) -> Summary | Refusal:
    try:
        archive = read_archive(path)
    except Refusal as refusal:
        detail = refusal.cause.replace(str(path), "The file")
        return _fault(f"Its copy in the data folder is not sound. {detail}")
    if archive.checksum != checksum:
        return _fault("Its bundle in the data folder has been replaced by another.")
    return summarise(archive)


def _fault(cause: str) -> Refusal:
    remedy = "Add the same bundle again, on the Models page or with `nacrad model add BUNDLE`."
    return Refusal("altered-bundle", cause, remedy)
