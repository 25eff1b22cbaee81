"""Recipes: each makes an unfitted pipeline that holds every step that learns from data.

A recipe is a function of a `Design`. Its keyword-only arguments are its constants, which
`--set NAME=VALUE` changes within the bounds of their annotations.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter, ValidationError

from nacrad.bundle.manifest import Setting
from nacrad.refusal import Refusal, problems
from nacrad_training.estimators.base import Estimator
from nacrad_training.recipes.auto import auto
from nacrad_training.recipes.design import Design
from nacrad_training.recipes.forests import boruta_forest, delta_forest
from nacrad_training.recipes.groups import combinations_in
from nacrad_training.recipes.logistic import logistic
from nacrad_training.recipes.qct_boost import qct_boost
from nacrad_training.recipes.svm import ga_svm, lasso_svm, mrmr_svm
from nacrad_training.recipes.two_step import two_step

# An SVM's time and memory grow with the square of the patients.
_SVM_PATIENTS = 2_000
# Trees are grown in full, so a graph has about a node for each tree and patient.
_FOREST_PATIENTS = 2_000
_KEEP_NO_ROWS = "adaboost-tree", "forest", "mlp", "naive-bayes", "tree"


@dataclass(frozen=True)
class Recipe:
    name: str
    method: Callable[..., Estimator]
    max_patients: int = 50_000
    keeps_rows: bool = False  # whether its graph can hold training patients' values
    changed: Mapping[str, Setting] = field(default_factory=dict)

    def build(self, design: Design) -> Estimator:
        return self.method(design, **self.changed)

    @property
    def settings(self) -> dict[str, Setting]:
        return {name: item.default for name, item in self._constants().items()} | {**self.changed}

    def with_settings(self, settings: Mapping[str, object]) -> "Recipe":
        constants, changed = self._constants(), dict(self.changed)
        for spelt, value in settings.items():
            name = constant_name(spelt)
            if name not in constants:
                known = ", ".join(f"{name}={value}" for name, value in self.settings.items())
                cause = f"The recipe {self.name} has no constant {spelt}."
                raise Refusal("bad-option", cause, f"It has: {known or 'none'}.")
            try:
                changed[name] = TypeAdapter(constants[name].annotation).validate_python(value)
            except ValidationError as error:
                cause = f"{name} cannot be {value}: {problems(error)}."
                raise Refusal("bad-option", cause, "Correct --set.") from error
        return replace(self, changed=changed)

    def by_groups(self, features: Sequence[str]) -> dict[str, "Recipe"]:
        """Itself on each combination of feature groups, the largest last; if it was given none."""
        possible = combinations_in(features) if self.settings.get("groups") == "all" else []
        return {groups: self.with_settings({"groups": groups}) for groups in possible}

    def keeps_rows_with(self, settings: Mapping[str, Setting]) -> bool:
        return self.keeps_rows and settings.get("classifier") not in _KEEP_NO_ROWS

    def _constants(self) -> dict[str, inspect.Parameter]:
        parameters = inspect.signature(self.method).parameters
        return {name: item for name, item in parameters.items() if item.kind is item.KEYWORD_ONLY}


RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe("auto", auto),
        Recipe("logistic", logistic),
        Recipe("ga-svm", ga_svm, _SVM_PATIENTS, keeps_rows=True),
        Recipe("lasso-svm", lasso_svm, _SVM_PATIENTS, keeps_rows=True),
        Recipe("mrmr-svm", mrmr_svm, _SVM_PATIENTS, keeps_rows=True),
        Recipe("qct-boost", qct_boost, _SVM_PATIENTS, keeps_rows=True),
        Recipe("two-step", two_step, _SVM_PATIENTS, keeps_rows=True),
        Recipe("boruta-forest", boruta_forest, _FOREST_PATIENTS),
        Recipe("delta-forest", delta_forest, _FOREST_PATIENTS),
    )
}


def find_recipe(name: str) -> Recipe:
    if recipe := RECIPES.get(name.strip().casefold().replace("_", "-")):
        return recipe
    raise Refusal("bad-option", f"There is no recipe {name}.", f"Choose: {', '.join(RECIPES)}.")


def constant_name(spelt: str) -> str:
    return spelt.strip().casefold().replace("-", "_")
