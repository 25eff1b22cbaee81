"""This module lays out the service's data folder. The folder's format version is the database's."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from nacrad import Refusal
from nacrad.files import write_atomically

DELIVERED_FORMS = ("report", "card")
_ENDINGS = {"report": ".dcm", "card": "-card.dcm", "record": ".json"}

Files = dict[str, bytes]


@dataclass(frozen=True)
class DataFolder:
    root: Path

    @property
    def database(self) -> Path:
        return self.root / "nacrad.sqlite"

    @property
    def results(self) -> Path:
        return self.root / "results"

    @property
    def incoming(self) -> Path:
        """This folder holds files that are being written. Nothing in it has been acknowledged."""
        return self.root / "incoming"

    def series(self, series_uid: str) -> Path:
        return self.root / "spool" / series_uid

    def spooled(self, series_uid: str, uid: str) -> Path:
        return self.root.joinpath("spool", series_uid, f"{uid}.dcm")

    def retained(self, case_id: int) -> Path:
        """This folder holds what a case keeps after its images are purged."""
        return self.root / "cases" / str(case_id)

    def model(self, checksum: str) -> Path:
        return self.root / "models" / f"{checksum}.zip"

    def write(self, path: Path, content: bytes) -> None:
        """Write by way of `incoming`, so that the next start removes what a crash leaves."""
        write_atomically(path, content, self.incoming)

    def result(self, uid: str, form: str) -> Path:
        return self.results / result_name(uid, form)

    def delete_result(self, uid: str) -> None:
        for form in _ENDINGS:
            self.result(uid, form).unlink(missing_ok=True)

    def free_megabytes(self) -> float:
        return shutil.disk_usage(self.root).free / 1e6

    def lock(self) -> FileLock:
        """Acquire the folder's lock and return it, or refuse if another service holds it."""
        lock = FileLock(self.root / "nacrad.lock", timeout=0, mode=0o600, thread_local=False)
        try:
            lock.acquire()
        except Timeout as error:
            raise Refusal(
                "data-in-use", f"Another service uses {self.root}.", "Stop it, or change --data."
            ) from error
        return lock


def result_name(uid: str, form: str) -> str:
    return uid + _ENDINGS[form]
