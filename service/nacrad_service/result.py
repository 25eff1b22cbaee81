"""A finished result: the report, the card, and the record that keeps its features."""

import io
import json
from dataclasses import dataclass
from pathlib import Path

from PIL.Image import Image
from pydicom import Dataset

from nacrad.uids import derived_uid
from nacrad_service.card.capture import build_capture
from nacrad_service.card.page import draw_page
from nacrad_service.findings import Analysis, Record, supersedes
from nacrad_service.report.document import build_report
from nacrad_service.report.identity import Identity
from nacrad_service.store.data_folder import record_path, result_path


@dataclass(frozen=True)
class Result:
    analysis: Analysis
    identity: Identity
    record: Record

    @classmethod
    def of(cls, analysis: Analysis, replaces: str | None = None) -> "Result":
        identity = Identity.of(analysis)
        return cls(analysis, identity, analysis.record(identity.summary()) | {"replaces": replaces})

    @property
    def uid(self) -> str:
        return derived_uid(self.record)

    def says_more_than(self, previous: Path) -> bool:
        """Than the record at `previous`. True too if someone has deleted that."""
        return not previous.exists() or supersedes(self.record, json.loads(previous.read_bytes()))

    def render(self) -> tuple[dict[str, bytes], Image]:
        """Its files by name, and the card's page."""
        uid, replaces = self.uid, self.record["replaces"]
        page = draw_page(self.analysis, replaces is not None)
        forms = {
            "report": build_report(self.analysis, self.identity, uid, replaces),
            "card": build_capture(page, self.analysis, self.identity, uid),
        }
        files = {record_path(Path(), uid): json.dumps(self.record, indent=1).encode()}
        files |= {result_path(Path(), uid, form): _encoded(made) for form, made in forms.items()}
        return {path.name: content for path, content in files.items()}, page


def _encoded(dataset: Dataset) -> bytes:
    dataset.save_as(buffer := io.BytesIO(), enforce_file_format=True)
    return buffer.getvalue()
