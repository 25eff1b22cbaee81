"""The layout of the service's data folder. Its format version is the database's."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from nacrad import Refusal
from nacrad.files import write_atomically

FORMS = ("report", "card")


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
        """Files in the making. Nothing here has been acknowledged."""
        return self.root / "incoming"

    def series(self, series_uid: str) -> Path:
        return self.root / "spool" / series_uid

    def spooled(self, series_uid: str, uid: str) -> Path:
        return self.root.joinpath("spool", series_uid, f"{uid}.dcm")

    def keepsakes(self, case_id: int) -> Path:
        return self.root / "cases" / str(case_id)

    def model(self, checksum: str) -> Path:
        return self.root / "models" / f"{checksum}.zip"

    def write(self, path: Path, content: bytes) -> None:
        """By way of `incoming`, so that a crash leaves no part of it behind for long."""
        write_atomically(path, content, self.incoming)

    def result_files(self, uid: str) -> list[Path]:
        forms = [result_path(self.results, uid, form) for form in FORMS]
        return [record_path(self.results, uid), *forms]

    def free_megabytes(self) -> float:
        return shutil.disk_usage(self.root).free / 1e6

    def lock(self) -> FileLock:
        """Already acquired."""
        lock = FileLock(self.root / "nacrad.lock", timeout=0, mode=0o600, thread_local=False)
        try:
            lock.acquire()
        except Timeout as error:
            raise Refusal(
                "data-in-use", f"Another service uses {self.root}.", "Stop it, or change --data."
            ) from error
        return lock


def result_path(results: Path, uid: str, form: str) -> Path:
    return results / (f"{uid}.dcm" if form == "report" else f"{uid}-{form}.dcm")


def record_path(results: Path, uid: str) -> Path:
    return results / f"{uid}.json"
