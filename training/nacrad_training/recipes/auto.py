"""The recipe `auto` is meant for tables with few patients and many features."""

from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nacrad_training.estimators import (
    Blend,
    Calibrated,
    ClinicalFirst,
    CorrelationSelector,
    RelevanceRidge,
    Squasher,
)
from nacrad_training.estimators.base import Estimator
from nacrad_training.recipes.design import Count, Design, Folds, median_imputer


def auto(design: Design, *, trees: Count = 100, inner_folds: Folds = 4) -> Estimator:
    """Blend ridge models and trees for imaging, and add that to a clinical model if it helps.

    Nothing is tuned: with a hundred patients, choosing among settings costs more than it gains. No
    member keeps training rows, as an SVM would.
    """
    forest = ExtraTreesClassifier(
        trees, min_samples_leaf=3, max_features=0.25, random_state=design.seed
    )
    screened = make_pipeline(CorrelationSelector(300), forest)
    blend = Blend([RelevanceRidge(power=2), RelevanceRidge(power=4), screened], [1, 1, 2])
    imaging = make_pipeline(Squasher(), StandardScaler(), blend)
    clinical = make_pipeline(Squasher(), StandardScaler(), LogisticRegression(C=0.1))
    if design.imaging and design.clinical:
        model = ClinicalFirst(clinical, imaging, design.clinical, inner_folds, design.seed)
        return make_pipeline(median_imputer(), model)
    alone = imaging if design.imaging else clinical
    return make_pipeline(median_imputer(), Calibrated(alone, inner_folds, design.seed))
