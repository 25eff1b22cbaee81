"""A recipe is cross-validated on a cohort, once for each variant of the model."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from nacrad import Refusal
from nacrad.bundle.manifest import Difference, Validation, VariantComparison, VariantName
from nacrad_training.cohort.cohort import Cohort
from nacrad_training.estimators.introspection import with_choices_frozen
from nacrad_training.recipes import Recipe
from nacrad_training.recipes.design import Design
from nacrad_training.validation.folds import Trial
from nacrad_training.validation.held_out import HeldOut
from nacrad_training.validation.running import Runner, TrialResult
from nacrad_training.validation.schemes import Scheme

# Each pair but the last differs in one kind of input, and so shows what that kind adds.
_PAIRS: tuple[tuple[VariantName, VariantName], ...] = (
    ("combined", "imaging"),
    ("combined", "clinical"),
    ("combined", "imaging-receptors"),
    ("imaging-receptors", "imaging"),
    ("imaging-receptors", "receptors"),
    ("clinical", "receptors"),
    ("imaging", "clinical"),
)


def trials_of(cohort: Cohort, recipe: Recipe, seed: int) -> dict[VariantName, Trial]:
    variants = cohort.variants()
    return {name: trial_of(cohort, recipe, inputs, seed) for name, inputs in variants.items()}


def trial_of(cohort: Cohort, recipe: Recipe, inputs: Sequence[str], seed: int) -> Trial:
    if len(cohort.labels) > recipe.max_patients:
        raise Refusal(
            "too-many-patients",
            f"The recipe {recipe.name} takes at most {recipe.max_patients} patients, "
            f"not {len(cohort.labels)}.",
            "Choose another with --recipe.",
        )
    imaging = tuple(name for name in inputs if name not in cohort.variables)
    design = Design(len(imaging), len(cohort.owners(inputs)) - len(imaging), seed, imaging)
    return Trial(recipe.build(design), cohort.matrix(inputs), cohort.labels)


def comparisons(
    folds: Mapping[VariantName, Sequence[HeldOut]],
    difference: Callable[[Sequence[HeldOut], Sequence[HeldOut]], Difference],
) -> tuple[VariantComparison, ...]:
    """Compare each two variants of `_PAIRS` that are both there."""
    return tuple(
        VariantComparison(variant=one, against=other, **dict(difference(folds[one], folds[other])))
        for one, other in _PAIRS
        if one in folds and other in folds
    )


@dataclass(frozen=True)
class CrossValidation:
    cohort: Cohort
    scheme: Scheme
    trials: dict[VariantName, Trial]
    outcomes: dict[VariantName, TrialResult]

    @classmethod
    def run(
        cls, cohort: Cohort, trials: dict[VariantName, Trial], scheme: Scheme, runner: Runner
    ) -> "CrossValidation":
        return cls(cohort, scheme, trials, runner.run(trials, scheme, final=True))

    def validation(self, variant: VariantName) -> Validation:
        return self.scheme.validation(self.outcomes[variant].folds)

    def comparisons(self) -> tuple[VariantComparison, ...]:
        folds = {name: outcome.folds for name, outcome in self.outcomes.items()}
        return comparisons(folds, self.scheme.difference)

    def selects(self, variant: VariantName) -> bool:
        return any(result.used is not None for result in self.outcomes[variant].results)

    def selection_frequency(self, variant: VariantName) -> dict[str, float]:
        """Return the share of the folds that kept each input.

        If every fold kept every input, it is the share in which the input was a leading one.
        """
        owners, selects = self.cohort.owners(self.cohort.variants()[variant]), self.selects(variant)
        results, counts = self.outcomes[variant].results, Counter[str]()
        for result in results:
            chosen = (result.used or range(len(owners))) if selects else result.leading
            counts.update(list(dict.fromkeys(owners[column] for column in chosen)))
        return {name: count / len(results) for name, count in counts.most_common()}

    def optimistic_aucs(self, runner: Runner) -> dict[VariantName, float]:
        """Return the AUCs that the folds would claim, had the selection seen all patients."""
        leaky = {
            name: replace(trial, estimator=with_choices_frozen(self.outcomes[name].fitted))
            for name, trial in self.trials.items()
        }
        found = Runner(runner.workers).run(leaky, self.scheme)
        return {name: self.scheme.validation(outcome.folds).auc for name, outcome in found.items()}
