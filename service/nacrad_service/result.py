"""A finished result: the report, and the record that keeps its features."""

import io
import json
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset, dcmread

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
    def of(cls, analysis: Analysis) -> "Result":
        identity = Identity.of(analysis)
        return cls._built(analysis, identity, analysis.record(identity.summary()), None)

    @classmethod
    def replacing(cls, previous: Path, analysis: Analysis) -> "Result | None":
        """None if the analysis says nothing that the report at `previous` does not."""
        identity = Identity.of(analysis)
        record = analysis.record(identity.summary())
        if not supersedes(record, json.loads(previous.with_suffix(".json").read_bytes())):
            return None
        return cls._built(analysis, identity, record, dcmread(previous))

    @classmethod
    def _built(
        cls, analysis: Analysis, identity: Identity, record: Record, previous: Dataset | None
    ) -> "Result":
        record = record | {"replaces": previous and str(previous.SOPInstanceUID)}
        uid = derived_uid(record)
        return cls(uid, build_report(analysis, identity, uid, previous), record)

    def write(self, folder: Path) -> Path:
        path = report_path(folder, self.uid)
        write_atomically(path.with_suffix(".json"), json.dumps(self.record, indent=1).encode())
        self.report.save_as(buffer := io.BytesIO(), enforce_file_format=True)
        write_atomically(path, buffer.getvalue())
        return path
