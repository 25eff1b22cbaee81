"""The scikit-learn estimators from which recipes are built.

In a design matrix, the clinical columns come last. A part that treats them differently takes
their number.
"""

from nacrad_training.parts.balanced_svm import BalancedSVC
from nacrad_training.parts.blend import Blend
from nacrad_training.parts.boosting import BoostedSVC, BoostedTrees
from nacrad_training.parts.boruta import BorutaSelector
from nacrad_training.parts.calibration import Calibrated, ClinicalFirst
from nacrad_training.parts.cfs import CfsSelector
from nacrad_training.parts.classic import NaiveBayes, NearestNeighbours, NeuralNetwork
from nacrad_training.parts.elimination import CullingSelector, EliminationSelector
from nacrad_training.parts.filters import (
    ChiSquaredSelector,
    FisherSelector,
    GiniSelector,
    InformationSelector,
    ReliefFSelector,
)
from nacrad_training.parts.fixed import FixedSelector
from nacrad_training.parts.forest import DecisionTree, RandomForest
from nacrad_training.parts.forward_bootstrap import BootstrapForwardSelector
from nacrad_training.parts.genetic import GeneticSVC
from nacrad_training.parts.lasso import ElasticNetSelector, LassoSelector
from nacrad_training.parts.lasso_elimination import LassoEliminationSelector
from nacrad_training.parts.mrmr import MrmrSelector
from nacrad_training.parts.oversampling import Oversampled
from nacrad_training.parts.rank_filter import RankFilter
from nacrad_training.parts.relevance import CorrelationSelector, RelevanceRidge
from nacrad_training.parts.scaling import Clipper, Squasher
from nacrad_training.parts.svm_search import ForwardSVC, GridSVC
from nacrad_training.parts.tournaments import AggregatingSelector, BestClassifier
from nacrad_training.parts.voting import BalancedVote, MedianVote

__all__ = [
    "AggregatingSelector",
    "BalancedSVC",
    "BalancedVote",
    "BestClassifier",
    "Blend",
    "BoostedSVC",
    "BoostedTrees",
    "BootstrapForwardSelector",
    "BorutaSelector",
    "Calibrated",
    "CfsSelector",
    "ChiSquaredSelector",
    "ClinicalFirst",
    "Clipper",
    "CorrelationSelector",
    "CullingSelector",
    "DecisionTree",
    "ElasticNetSelector",
    "EliminationSelector",
    "FisherSelector",
    "FixedSelector",
    "ForwardSVC",
    "GeneticSVC",
    "GiniSelector",
    "GridSVC",
    "InformationSelector",
    "LassoEliminationSelector",
    "LassoSelector",
    "MedianVote",
    "MrmrSelector",
    "NaiveBayes",
    "NearestNeighbours",
    "NeuralNetwork",
    "Oversampled",
    "RandomForest",
    "RankFilter",
    "RelevanceRidge",
    "ReliefFSelector",
    "Squasher",
]
