"""Recipes: each makes an unfitted pipeline that holds every step that learns from data."""

from collections.abc import Callable

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler


def logistic(seed: int) -> Pipeline:
    """Ridge logistic regression, with the penalty that gives the best log loss in inner folds."""
    return make_pipeline(
        SimpleImputer(strategy="median", keep_empty_features=True),
        StandardScaler(),
        LogisticRegressionCV(
            Cs=np.logspace(-4, 1, 8),
            l1_ratios=(0,),
            cv=StratifiedKFold(4, shuffle=True, random_state=seed),
            scoring="neg_log_loss",
            max_iter=1000,
            use_legacy_attributes=False,
        ),
    )


RECIPES: dict[str, Callable[[int], Pipeline]] = {"logistic": logistic}
