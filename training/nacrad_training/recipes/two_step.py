"""The recipe `two-step` selects features twice, and then chooses a classifier."""

from collections.abc import Mapping
from typing import Literal

from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from nacrad_training.estimators import (
    AggregatingSelector,
    BestClassifier,
    CfsSelector,
    ChiSquaredSelector,
    DecisionTree,
    FisherSelector,
    FlooredGaussianNB,
    GiniSelector,
    InformationSelector,
    LassoEliminationSelector,
    NearestNeighbours,
    NeuralNetwork,
    RandomForest,
    ReliefFSelector,
)
from nacrad_training.estimators.base import Estimator
from nacrad_training.recipes.design import Count, Design, Folds, calibrated

Classifiers = Literal["best", "svm", "naive-bayes", "knn", "forest", "mlp", "tree"]


def two_step(
    design: Design,
    *,
    first: Literal["best", "fisher", "chi-squared", "gini", "relieff"] = "best",
    second: Literal["best", "lasso-rfe", "information", "cfs"] = "best",
    classifier: Classifiers = "best",
    judge: Classifiers = "svm",
    t1: Count = 50,
    t2: Count = 10,
    inner_folds: Folds = 5,
    leave_one_out: bool = False,
) -> Estimator:
    """Apply the best filter, then the best finer selector, and then the best classifier.

    Each of the two selections is merged over the inner folds. `judge` is the classifier whose F1
    decides them.
    """
    seed = design.seed
    filters = {
        "fisher": FisherSelector(),
        "chi-squared": ChiSquaredSelector(),
        "gini": GiniSelector(),
        "relieff": ReliefFSelector(),
    }
    finer = {
        "lasso-rfe": LassoEliminationSelector(),
        "information": InformationSelector(),
        "cfs": CfsSelector(),
    }
    classifiers = {
        "svm": SVC(gamma="auto"),
        # The smoothing keeps a column that is constant in one class from deciding alone.
        "naive-bayes": FlooredGaussianNB(var_smoothing=1e-3),
        "knn": NearestNeighbours(),
        "forest": RandomForest(random_state=seed),
        "mlp": NeuralNetwork(hidden=16, random_state=seed),
        "tree": DecisionTree(random_state=seed),
    }

    def step(rankers: list[Estimator], sizes: list[int]) -> Estimator:
        judges = _among(classifiers, judge)
        return AggregatingSelector(rankers, judges, sizes, inner_folds, design.clinical, seed)

    method = make_pipeline(
        StandardScaler(),
        step(_among(filters, first), [*range(5, t1, 5), t1]),
        step(_among(finer, second), [*range(1, t2 + 1)]),
        BestClassifier(
            _among(classifiers, classifier), None if leave_one_out else inner_folds, seed
        ),
    )
    return calibrated(method, design)


def _among(candidates: Mapping[str, Estimator], choice: str) -> list[Estimator]:
    return list(candidates.values()) if choice == "best" else [candidates[choice]]
