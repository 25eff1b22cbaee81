"""What the analysis of one segmentation found."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from nacrad import Refusal
from nacrad.bundle.model import Model, Prediction
from nacrad.imaging.segmentations.segments import Segment
from nacrad_service.analysis.explanation import Influence
from nacrad_service.analysis.measurement import CaseMeasurement, LesionMeasurement
from nacrad_service.clinical.selection import Context

RECORD_VERSION = 1

Outcome = Literal["predicted", "measured", "refused"]
Record = dict[str, Any]


@dataclass(frozen=True)
class Finding:
    segment: Segment
    measured: LesionMeasurement | None = None
    prediction: Prediction | None = None
    reason: Refusal | None = None  # why there is no prediction, or no measurement either
    influences: tuple[Influence, ...] = ()
    clinical_only: Prediction | Refusal | None = None  # None if the model has no such variant
    shifts: dict[str, float] = field(default_factory=dict)  # from the training patients


@dataclass(frozen=True)
class Analysis:
    measurement: CaseMeasurement
    model: Model | None
    findings: tuple[Finding, ...]
    chosen: Finding | None  # the lesion that the model is, or would be, asked about
    context: Context  # that lesion's clinical values
    all_features: bool  # in the report, and not only those that the model used

    @property
    def refusal(self) -> Refusal | None:
        """Of the whole segmentation."""
        return self.measurement.refusal

    @property
    def outcome(self) -> Outcome:
        if any(finding.prediction for finding in self.findings):
            return "predicted"
        return "measured" if any(finding.measured for finding in self.findings) else "refused"

    @property
    def is_demo(self) -> bool:
        return self.model is not None and self.model.manifest.provenance.trained_on_phantoms

    def measured(self) -> list[tuple[Finding, LesionMeasurement]]:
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

    def record(self) -> Record:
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
            "identity": self.measurement.identity.summary(),
            "outcome": self.outcome,
            "refusal": _reason_record(self.refusal),
            "model": model,
            "parameters_digest": self.measurement.digest,
            "outline_digest": self.measurement.outline,
            "clinical": self.context.summary(),
            "segments": [_finding_record(finding) for finding in self.findings],
        }


def _reason_record(reason: Refusal | None) -> Record | None:
    return {"code": reason.code, "cause": reason.cause, "remedy": reason.remedy} if reason else None


def _finding_record(finding: Finding) -> Record:
    measured, prediction, alone = finding.measured, finding.prediction, finding.clinical_only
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
        "clinical_only": alone.probability if isinstance(alone, Prediction) else None,
        "scanned": measured and measured.scanned,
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


def lesion_sides(record: Record) -> str:
    """With spaces between."""
    sides = {segment["side"] for segment in record["segments"] if segment["features"]}
    return " ".join(sorted(sides - {None}))
