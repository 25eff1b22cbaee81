"""The layout of the service's data folder. Its format version is the database's."""

from dataclasses import dataclass
from pathlib import Path

FORMS = ("report", "card")


@dataclass(frozen=True)
class DataFolder:
    root: Path

    @property
    def database(self) -> Path:
        return self.root / "nacrad.sqlite"

    @property
    def lock(self) -> Path:
        return self.root / "nacrad.lock"

    @property
    def results(self) -> Path:
        return self.root / "results"

    def spooled(self, series_uid: str, uid: str) -> Path:
        return self.root / "spool" / series_uid / f"{uid}.dcm"


def result_path(results: Path, uid: str, form: str) -> Path:
    return results / (f"{uid}.dcm" if form == "report" else f"{uid}-{form}.dcm")


def record_path(results: Path, uid: str) -> Path:
    return results / f"{uid}.json"
