"""What a logged-in user can see and do. The API and the console are two faces of it."""

import io
import sqlite3
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flask import abort
from PIL import Image
from pydicom import dcmread

from nacrad import Refusal, __version__
from nacrad.bundle.archive import read_archive
from nacrad_service.clinical.entries import PatientKey
from nacrad_service.clinical.statement import Statement
from nacrad_service.monitoring import model_performance
from nacrad_service.operations.model_registry import ModelRegistry
from nacrad_service.settings.settings import Settings
from nacrad_service.store import audit, clinical, models
from nacrad_service.store.cases import interventions, overview, scores
from nacrad_service.store.cases.case import fetch
from nacrad_service.store.data_folder import result_path
from nacrad_service.store.database import Database
from nacrad_service.web.access import actor, require_role
from nacrad_service.workers.process import verify_apart

Json = dict[str, Any]


@dataclass(frozen=True)
class Desk:
    settings: Settings
    database: Database
    unready: Callable[[], list[str]]
    on_change: Callable[[], None]
    _verifying: threading.Lock = field(default_factory=threading.Lock)

    def status(self) -> Json:
        with self.database.reading() as db:
            lineup = models.lineup(db)
            found = overview.totals(db, list(self.settings.destinations))
            found["unscored"] = scores.backlog(db)
            for role, checksum in {"live": lineup.live, "shadow": lineup.shadow}.items():
                found[role] = models.summary_of(db, checksum) if checksum else None
        free = round(self.database.folder.free_megabytes())
        return {"version": __version__, "problems": self.unready(), "free_megabytes": free} | found

    def cases(self, key: str | None, state: str | None, before: int | None, limit: int) -> Json:
        with self.database.reading() as db:
            rows = overview.search(db, key or None, state or None, limit + 1, before, loosely=True)
            found = [overview.summary(db, row) for row in rows[:limit]]
            unclaimed = overview.unclaimed_series(db, key) if key and not before else []
        with self.database.transaction() as db:
            overview.note_listing(db, actor(), found)
        next_before = found[-1]["id"] if rows[limit:] else None
        return {"cases": found, "unclaimed_series": unclaimed, "next_before": next_before}

    def case(self, number: int) -> Json:
        with self.database.reading() as db:
            row = _case(db, number)
            found = overview.details(db, self.database.folder, row, self.settings.clinical_days)
        self._note_reading(number, "")
        return found

    def patient_of(self, number: int) -> PatientKey:
        with self.database.reading() as db:
            row = _case(db, number)
        return PatientKey(row["patient_id"], row["issuer"])

    def _note_reading(self, number: int, what: str) -> None:
        with self.database.transaction() as db:
            audit.note_case(db, actor(), "read", number, what)

    def result_file(self, number: int, form: str) -> bytes:
        with self.database.reading() as db:
            uid = _case(db, number)["result_uid"]
        if not uid or not (path := result_path(self.database.folder.results, uid, form)).exists():
            abort(404, "The case has no result.")
        self._note_reading(number, form)
        return path.read_bytes()

    def card(self, number: int) -> bytes:
        """As PNG."""
        capture = dcmread(io.BytesIO(self.result_file(number, "card")))
        page = Image.frombytes("RGB", (capture.Columns, capture.Rows), capture.PixelData)
        page.save(buffer := io.BytesIO(), "PNG", compress_level=1)
        return buffer.getvalue()

    def retry(self, number: int) -> None:
        with self.database.transaction() as db:
            interventions.retry(db, _case(db, number), actor())
        self.on_change()

    def retract(self, number: int, reason: str | None) -> None:
        with self.database.transaction() as db:
            interventions.retract(db, _case(db, number), reason, actor())
        self.on_change()

    def enter(self, statements: Sequence[Statement], how: str) -> Json:
        with self.database.reading() as db:
            variables = models.variables(db)
        given = [pair for statement in statements for pair in statement.read(variables, how)]
        done = clinical.store_in_turns(self.database, given, actor())
        self.on_change()
        with self.database.reading() as db:
            unmatched = clinical.unmatched(db, dict.fromkeys(patient for patient, _ in given))
        return vars(done) | {
            "unmatched": [
                {"patient_id": patient.id, "issuer": patient.issuer, "reason": reason}
                for patient, reason in unmatched.items()
            ]
        }

    def entries(self, patient: PatientKey) -> list[Json]:
        with self.database.transaction() as db:
            audit.note(db, actor(), "read", "clinical values", patient_id=patient.id)
            return [vars(entry) for entry in clinical.entries_of(db, patient)]

    def models(self) -> list[Json]:
        with self.database.reading() as db:
            return models.summaries(db)

    def model(self, reference: str) -> Json:
        with self.database.reading() as db:
            found = _model(db, reference)
            return found | model_performance.of_model(db, found, model_performance.LATEST)

    def model_report(self, reference: str) -> tuple[bytes, str]:
        """With its media type."""
        with self.database.reading() as db:
            checksum = _model(db, reference)["checksum"]
        files = read_archive(self.database.folder.model(checksum)).files
        if "report.html" in files:
            return files["report.html"], "text/html"
        return files.get("report.txt", b"The bundle has no report."), "text/plain"

    def lifecycle(self) -> ModelRegistry:
        require_role("admin")
        return ModelRegistry(self.database, self.settings, self._verify, actor())

    def _verify(self, bundle: Path) -> None:
        with self._verifying:  # Each takes a worker's memory.
            verify_apart(bundle, self.settings)


def _case(db: sqlite3.Connection, number: int) -> sqlite3.Row:
    if number >= 1 << 62 or (row := fetch(db, number)) is None:
        raise Refusal("no-case", f"There is no case {number}.", "It may have been erased.")
    return row


def _model(db: sqlite3.Connection, reference: str) -> Json:
    if (found := models.find(db, reference)) is None:
        raise Refusal("no-bundle", "No model is called that.", "See the list of models.")
    return found
