"""The lead paper's method is `ga-svm`, and its comparators are `lasso-svm` and `mrmr-svm`."""

from typing import Annotated

from pydantic import Field
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nacrad_training.estimators import (
    Clipper,
    ForwardSVC,
    GeneticSVC,
    GridSVC,
    LassoSelector,
    MrmrSelector,
    RankFilter,
)
from nacrad_training.estimators.base import Estimator
from nacrad_training.estimators.svm.evolution import Evolution
from nacrad_training.recipes.design import Count, Design, Folds, Positive, Share, calibrated


def ga_svm(
    design: Design,
    *,
    clip: Positive = 3.0,
    tolerance: Annotated[float, Field(ge=0, lt=1)] = 0.3,
    population: Annotated[int, Field(ge=4, le=10_000)] = 100,
    generations: Count = 50,
    crossover: Share = 0.6,
    mutation: Share = 0.1,
    mu: Share = 0.9,
    max_features: Count = 10,
    runs: Count = 3,
    inner_folds: Folds = 5,
) -> Estimator:
    """Filter by information gain and matrix rank, then search features, C and gamma genetically."""
    evolution = Evolution(population, generations, crossover, mutation, mu, max_features)
    return _svm_method(
        design,
        clip,
        RankFilter(tolerance, bypass=design.clinical),
        GeneticSVC(evolution, runs, inner_folds, design.seed),
    )


def lasso_svm(design: Design, *, clip: Positive = 3.0, inner_folds: Folds = 5) -> Estimator:
    """Select by the LASSO, and then search a grid for C and gamma."""
    return _svm_method(
        design,
        clip,
        LassoSelector(inner_folds, random_state=design.seed),
        GridSVC(inner_folds, design.seed),
    )


def mrmr_svm(
    design: Design,
    *,
    clip: Positive = 3.0,
    candidates: Count = 20,
    max_features: Count = 10,
    inner_folds: Folds = 5,
) -> Estimator:
    """Select by mRMR and then by forward selection, and search a grid for C and gamma."""
    return _svm_method(
        design,
        clip,
        MrmrSelector(candidates, bypass=design.clinical),
        ForwardSVC(max_features, inner_folds, design.seed),
    )


def _svm_method(design: Design, clip: float, selector: Estimator, search: Estimator) -> Estimator:
    return calibrated(make_pipeline(Clipper(clip), StandardScaler(), selector, search), design)
