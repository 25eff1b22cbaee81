"""What the analysis of one segmentation found."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from nacrad import Refusal
from nacrad.bundle.model import Model, Prediction
from nacrad.imaging.acquisition import Acquisition
from nacrad.imaging.placement import Placement
from nacrad.imaging.segments import Segment
from nacrad_service.explanation import Influence
from nacrad_service.jobs import MODEL_UNUSABLE

RECORD_VERSION = 1

Outcome = Literal["predicted", "measured", "refused"]
Record = dict[str, Any]


@dataclass(frozen=True)
class Measured:
    placement: Placement
    acquisition: Acquisition
    volume: float
    diameter: float
    mean: float
    features: dict[str, float]  # the full set for a tumour, and none for another segment


@dataclass(frozen=True)
class Finding:
    segment: Segment
    measured: Measured | None = None
    prediction: Prediction | None = None
    reason: Refusal | None = None  # why there is no prediction, or no measurement either
    influences: tuple[Influence, ...] = ()
    clinical_only: Prediction | Refusal | None = None  # None if the model has no such variant


@dataclass(frozen=True)
class Analysis:
    seg: Path
    model: Model | None
    parameters_digest: str
    findings: tuple[Finding, ...] = ()
    refusal: Refusal | None = None  # of the whole segmentation
    clinical: dict[str, float] = field(default_factory=dict)  # as supplied, not from the images
    all_features: bool = False  # in the report, and not only those that the model used

    @property
    def outcome(self) -> Outcome:
        if any(finding.prediction for finding in self.findings):
            return "predicted"
        return "measured" if any(finding.measured for finding in self.findings) else "refused"

    @property
    def is_demo(self) -> bool:
        return self.model is not None and self.model.manifest.provenance.trained_on_phantoms

    def measured(self) -> list[tuple[Finding, Measured]]:
        """The scored lesion first, then other tumours, then the rest; larger before smaller."""
        found = [(finding, finding.measured) for finding in self.findings if finding.measured]
        return sorted(found, key=lambda f: (not f[0].prediction, not f[1].features, -f[1].volume))

    def refusals(self) -> list[Refusal]:
        """Of what could not even be measured."""
        return (
            [self.refusal]
            if self.refusal
            else [
                finding.reason.about(f"Segment {finding.segment.number}")
                for finding in self.findings
                if finding.reason and not finding.measured
            ]
        )

    def record(self, identity: dict[str, str]) -> Record:
        """As JSON, with every feature."""
        model = self.model and {
            "name": self.model.manifest.name,
            "version": self.model.manifest.version,
            "checksum": self.model.checksum,
        }
        return {
            "format_version": RECORD_VERSION,
            "demo": self.is_demo,
            "all_features": self.all_features,
            "identity": identity,
            "outcome": self.outcome,
            "refusal": _reason_record(self.refusal),
            "model": model,
            "parameters_digest": self.parameters_digest,
            "segments": [_finding_record(finding) for finding in self.findings],
        }


def _reason_record(reason: Refusal | None) -> Record | None:
    return {"code": reason.code, "cause": reason.cause, "remedy": reason.remedy} if reason else None


def _finding_record(finding: Finding) -> Record:
    measured, prediction = finding.measured, finding.prediction
    return {
        "number": finding.segment.number,
        "label": finding.segment.label,
        "side": finding.segment.side,
        "reason": _reason_record(finding.reason),
        "prediction": prediction
        and {
            "probability": prediction.probability,
            "variant": prediction.variant.name,
            "threshold": prediction.variant.threshold,
            "clinical": {
                item.name: prediction.inputs[item.name]
                for item in prediction.variant.inputs
                if item.source == "clinical"
            },
        },
        "measurements": measured
        and {
            "volume_mm3": measured.volume,
            "diameter_mm": measured.diameter,
            "mean": measured.mean,
        },
        "features": {
            name: value if math.isfinite(value) else None
            for name, value in (measured.features if measured else {}).items()
        },
    }


def reason_codes(record: Record) -> set[str]:
    reasons = [record["refusal"], *(segment["reason"] for segment in record["segments"])]
    return {reason["code"] for reason in reasons if reason}


def supersedes(new: Record, old: Record) -> bool:
    """Whether later input changed a result. Another model alone does not."""
    if new["model"] and MODEL_UNUSABLE in reason_codes(old):
        return True
    same_features = new["parameters_digest"] == old["parameters_digest"]
    same_model = new["model"] == old["model"] and MODEL_UNUSABLE not in reason_codes(new)

    def outline(record: Record) -> object:
        segments = [
            (segment["number"], segment["label"], segment["side"]) for segment in record["segments"]
        ]
        return record["identity"], _code(record["refusal"]), segments

    def differs(now: Record, before: Record) -> bool:
        if not now["measurements"]:
            # Other parameters can need slices that the earlier ones did without.
            return same_features and _code(now["reason"]) != _code(before["reason"])
        return (
            not _close(now["measurements"], before["measurements"])
            or (same_features and not _close(now["features"], before["features"]))
            or (same_model and _code(now["reason"]) != _code(before["reason"]))
            or (same_model and not _close(now["prediction"], before["prediction"]))
        )

    return outline(new) != outline(old) or any(map(differs, new["segments"], old["segments"]))


def _code(reason: Record | None) -> str | None:
    return reason["code"] if reason else None


def _close(a: Any, b: Any) -> bool:
    """More slices can move the spacing in its last bits."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_close(a[key], b[key]) for key in a)
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=1e-7, abs_tol=1e-9)
    return bool(a == b)
