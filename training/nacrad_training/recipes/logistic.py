"""The recipe `logistic` is a plain linear model."""

import numpy as np
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nacrad_training.estimators.base import Estimator
from nacrad_training.recipes.design import Design, median_imputer


def logistic(design: Design) -> Estimator:
    """Fit ridge logistic regression, with the penalty that has the best log loss in inner folds."""
    return make_pipeline(
        median_imputer(),
        StandardScaler(),
        LogisticRegressionCV(
            Cs=np.logspace(-4, 1, 8),
            l1_ratios=(0,),
            cv=StratifiedKFold(4, shuffle=True, random_state=design.seed),
            scoring="neg_log_loss",
            max_iter=1000,
            use_legacy_attributes=False,
        ),
    )
