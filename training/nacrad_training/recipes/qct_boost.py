"""The recipe `qct-boost` takes a vote among classifiers that are fitted on a few features."""

from typing import Literal

from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler
from sklearn.svm import SVC

from nacrad_training.estimators import (
    BalancedVote,
    BoostedSVC,
    BoostedTrees,
    BootstrapForwardSelector,
    DecisionTree,
    MedianVote,
    NeuralNetwork,
    RandomForest,
)
from nacrad_training.estimators.base import Estimator
from nacrad_training.recipes.design import Count, Design, Positive, Rate, calibrated

Voter = Literal["adaboost-tree", "adaboost-svm", "svm", "tree", "mlp", "forest", "hybrid"]


def qct_boost(
    design: Design,
    *,
    classifier: Voter = "adaboost-tree",
    bootstraps: Count = 200,
    max_features: Count = 8,
    selection_bootstraps: Count = 20,
    estimators: Count = 100,
    max_depth: Count = 4,
    learning_rate: Rate = 0.1,
    c: Positive = 0.9,
    gamma: Positive = 1.85,
) -> Estimator:
    """Scale robustly, select along mRMR by the .632+ AUC, and take a balanced bootstrap vote."""
    seed = design.seed
    svm, forest = SVC(C=c, gamma=gamma), RandomForest(estimators, max_depth, seed)
    boosted = BoostedTrees(estimators, learning_rate, max_depth, seed)
    voter = {
        "adaboost-tree": boosted,
        "adaboost-svm": BoostedSVC(estimators, learning_rate, c, gamma),
        "svm": svm,
        "tree": DecisionTree(max_depth, seed),
        "mlp": NeuralNetwork(hidden=9, random_state=seed),
        "forest": forest,
        "hybrid": MedianVote([svm, forest, boosted]),
    }[classifier]
    method = make_pipeline(
        RobustScaler(),
        BootstrapForwardSelector(voter, max_features, selection_bootstraps, design.clinical, seed),
        BalancedVote(voter, bootstraps, seed),
    )
    return calibrated(method, design)
