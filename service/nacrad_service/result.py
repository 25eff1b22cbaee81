"""A finished result: the report, and the record that keeps its features."""

import io
import json
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset

from nacrad.files import write_atomically
from nacrad.uids import derived_uid
from nacrad_service.data_folder import report_path
from nacrad_service.findings import Analysis, Record, supersedes
from nacrad_service.report.document import build_report
from nacrad_service.report.identity import Identity


@dataclass(frozen=True)
class Result:
    uid: str
    report: Dataset
    record: Record

    @classmethod
    def of(cls, analysis: Analysis, replaces: str | None = None) -> "Result":
        identity = Identity.of(analysis)
        record = analysis.record(identity.summary()) | {"replaces": replaces}
        uid = derived_uid(record)
        return cls(uid, build_report(analysis, identity, uid, replaces), record)

    def says_more_than(self, previous: Path) -> bool:
        """True too if someone has deleted the previous report's record."""
        record = previous.with_suffix(".json")
        return not record.exists() or supersedes(self.record, json.loads(record.read_bytes()))

    def write(self, folder: Path) -> Path:
        path = report_path(folder, self.uid)
        write_atomically(path.with_suffix(".json"), json.dumps(self.record, indent=1).encode())
        self.report.save_as(buffer := io.BytesIO(), enforce_file_format=True)
        write_atomically(path, buffer.getvalue())
        return path
