"""A finished result: the report, the card, and the record that keeps its features."""

import io
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from PIL.Image import Image
from pydicom import Dataset

from nacrad.uids import derived_uid
from nacrad_service.analysis.findings import Analysis, Record
from nacrad_service.results.card.capture import build_capture
from nacrad_service.results.card.page import draw_page
from nacrad_service.results.replacing import supersedes
from nacrad_service.results.sr.document import build_report
from nacrad_service.store.data_folder import record_path, result_path
from nacrad_service.workers.messages import Renewal


@dataclass(frozen=True)
class Result:
    analysis: Analysis
    record: Record

    @classmethod
    def of(cls, analysis: Analysis, replaces: str | None = None) -> "Result":
        return cls(analysis, analysis.record() | {"replaces": replaces})

    @cached_property
    def uid(self) -> str:
        return derived_uid(self.record)

    def says_more_than(self, previous: Path, renewal: Renewal | None) -> bool:
        """Than the record at `previous`. True too if someone has deleted that."""
        variables = self.analysis.model.manifest.variables if self.analysis.model else ()
        old = json.loads(previous.read_bytes()) if previous.exists() else None
        return old is None or supersedes(self.record, old, variables, renewal)

    def render(self) -> tuple[dict[str, bytes], Image]:
        """Its files by name, and the card's page."""
        uid, replaces = self.uid, self.record["replaces"]
        identity = self.analysis.measurement.identity
        page = draw_page(self.analysis, replaces is not None)
        forms = {
            "report": build_report(self.analysis, identity, uid, replaces),
            "card": build_capture(page, self.analysis, identity, uid),
        }
        files = {record_path(Path(), uid): json.dumps(self.record, indent=1).encode()}
        files |= {result_path(Path(), uid, form): _encoded(made) for form, made in forms.items()}
        return {path.name: content for path, content in files.items()}, page


def _encoded(dataset: Dataset) -> bytes:
    dataset.save_as(buffer := io.BytesIO(), enforce_file_format=True)
    return buffer.getvalue()
