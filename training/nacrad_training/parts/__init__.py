"""The scikit-learn estimators from which recipes are built.

In a design matrix, the clinical columns come last. A part that treats them differently takes
their number.
"""

from nacrad_training.parts.balanced_svm import BalancedSVC
from nacrad_training.parts.blend import Blend
from nacrad_training.parts.calibration import Calibrated, ClinicalFirst
from nacrad_training.parts.genetic import GeneticSVC
from nacrad_training.parts.lasso import LassoSelector
from nacrad_training.parts.mrmr import MrmrSelector
from nacrad_training.parts.rank_filter import RankFilter
from nacrad_training.parts.relevance import CorrelationSelector, RelevanceRidge
from nacrad_training.parts.scaling import Clipper, Squasher
from nacrad_training.parts.svm_search import ForwardSVC, GridSVC

__all__ = [
    "BalancedSVC",
    "Blend",
    "Calibrated",
    "ClinicalFirst",
    "Clipper",
    "CorrelationSelector",
    "ForwardSVC",
    "GeneticSVC",
    "GridSVC",
    "LassoSelector",
    "MrmrSelector",
    "RankFilter",
    "RelevanceRidge",
    "Squasher",
]
