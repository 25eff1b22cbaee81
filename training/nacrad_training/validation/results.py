"""Training and evaluation hand these results to the reports."""

from collections.abc import Sequence
from dataclasses import dataclass

from nacrad import Refusal
from nacrad.bundle.manifest import (
    Manifest,
    Validation,
    VariantComparison,
    VariantName,
)
from nacrad_training.cohort.cohort import Cohort
from nacrad_training.validation.comparison import Comparison
from nacrad_training.validation.cross_validation import comparisons
from nacrad_training.validation.held_out import HeldOut
from nacrad_training.validation.inference import Separate
from nacrad_training.validation.univariate import Association


@dataclass(frozen=True)
class TrainingResult:
    """This is what `nacrad train` found, beside the bundle that it wrote."""

    manifest: Manifest
    checksum: str
    associations: list[Association]
    optimistic_aucs: dict[VariantName, float]  # never in the bundle
    groups: Comparison | None = None  # of the combinations of feature groups


@dataclass(frozen=True)
class EvaluationResult:
    """This holds a bundle's predictions for the patients of a table."""

    manifest: Manifest
    cohort: Cohort
    scored: dict[VariantName, HeldOut]  # the variant that was offered the most inputs first
    is_external: bool  # false where it has patients that the model was made with
    withheld: list[Refusal | None]  # why the service would not have answered for a patient

    def validations(self) -> dict[VariantName, Validation]:
        if not self.cohort.selection.label:
            return {}
        method = "external table" if self.is_external else "known patients, so not external"
        return {name: Separate().validation([held], method) for name, held in self.scored.items()}

    def comparisons(self) -> tuple[VariantComparison, ...]:
        folds = {name: [held] for name, held in self.scored.items()}
        is_a_test = self.is_external and self.cohort.selection.label
        return comparisons(folds, Separate().difference) if is_a_test else ()

    def predictions(self) -> list[dict[str, str | float]]:
        classes = self.manifest.negative_class, self.manifest.positive_class
        (main_name, main), *_ = self.scored.items()
        columns: dict[str, Sequence[str | float]] = {"patient_id": self.cohort.patients.ids}
        if self.cohort.selection.label:
            columns["label"] = self.cohort.labels.tolist()
        columns["probability"] = main.probabilities.tolist()
        columns["prediction"] = [classes[call] for call in main.calls.tolist()]
        columns["variant"] = [main_name] * len(main.rows)
        for name, held in self.scored.items():
            columns[f"probability_{name}"] = held.probabilities.tolist()
        if any(self.withheld):
            columns["withheld"] = [refusal.cause if refusal else "" for refusal in self.withheld]
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
