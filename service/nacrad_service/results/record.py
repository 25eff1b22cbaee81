"""A result's record is the JSON file beside its report. docs/report.md describes it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from nacrad import Refusal
from nacrad.imaging.segmentations.lesion_rules import LesionCandidate, representative

FORMAT_VERSION = 1
MODEL_UNUSABLE, RETRACTED = "model-unusable", "retracted"
# With one of these reasons, a segment is not what the model was, or would be, asked about.
_PASSED_OVER = ("not-a-lesion", "other-organ", "not-the-largest")


@dataclass(frozen=True)
class RecordedReason:
    code: str
    cause: str
    remedy: str

    def __str__(self) -> str:
        return str(Refusal(self.code, self.cause, self.remedy))


def code_of(reason: RecordedReason | None) -> str | None:
    return reason.code if reason else None


@dataclass(frozen=True)
class RecordedModel:
    name: str
    version: str
    checksum: str


@dataclass(frozen=True)
class RecordedPrediction:
    probability: float
    variant: str
    threshold: float
    clinical: dict[str, float]


@dataclass(frozen=True)
class RecordedMeasurements:
    volume_mm3: float
    diameter_mm: float
    mean: float


@dataclass(frozen=True)
class RecordedSegment:
    number: int
    label: str
    side: str | None
    reason: RecordedReason | None
    prediction: RecordedPrediction | None
    clinical_only: float | None
    scanned: str | None
    measurements: RecordedMeasurements | None
    features: dict[str, float | None]


@dataclass(frozen=True)
class ResultRecord:
    """The fields are written in this order, and the report's UID is derived from them."""

    format_version: int
    demo: bool
    all_features: bool
    identity: dict[str, str]
    outcome: str
    refusal: RecordedReason | None
    model: RecordedModel | None
    parameters_digest: str
    outline_digest: str | None  # None if it is not known
    clinical: dict[str, str | None]
    segments: tuple[RecordedSegment, ...]
    replaces: str | None

    @property
    def codes(self) -> set[str]:
        """These are the codes of its refusal, and of each segment's reason."""
        reasons = [self.refusal, *(segment.reason for segment in self.segments)]
        return {reason.code for reason in reasons if reason}

    @property
    def lesion(self) -> RecordedSegment | None:
        """Return the measured lesion that stands for the case.

        With a model, the reasons leave only the lesion that the analysis chose.
        """
        number = representative(
            {
                n: LesionCandidate(segment.measurements.volume_mm3)
                for n, segment in enumerate(self.segments)
                if segment.measurements and code_of(segment.reason) not in _PASSED_OVER
            }
        )
        return None if number is None else self.segments[number]

    def document(self) -> dict[str, Any]:
        """Return the record as the plain values that JSON holds."""
        return asdict(self)


def read_record(path: Path) -> ResultRecord | None:
    """Read a record of any release. There is none if someone has deleted the file."""
    if not path.exists():
        return None
    return _RECORD.validate_python(_upgraded(json.loads(path.read_bytes())))


def _upgraded(document: dict[str, Any]) -> dict[str, Any]:
    """Add the keys that release 0.1.0 did not write, although its format version is 1 too."""
    segments = [{"clinical_only": None, "scanned": None} | each for each in document["segments"]]
    return {"outline_digest": None, "clinical": {}} | document | {"segments": segments}


_RECORD = TypeAdapter(ResultRecord)
