"""Repeated cross-validation, in which the whole recipe and its threshold are fitted per fold."""

import numpy as np
from joblib import Parallel, delayed
from scipy import stats
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import Pipeline

from nacrad.bundle.manifest import Estimate, Validation
from nacrad.imaging.volume import Array

FOLDS, REPEATS = 5, 5
ALPHA = 0.05


def threshold(labels: Array) -> float:
    """The base rate: for true probabilities, the cut with the best balanced accuracy."""
    return float(labels.mean())


def cross_validate(recipe: Pipeline, matrix: Array, labels: Array, seed: int) -> Validation:
    """Each row is one patient. The same seed and labels give every variant the same folds."""
    splitter = RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=REPEATS, random_state=seed)
    folds = Parallel()(
        delayed(_fold_metrics)(recipe, matrix, labels, train, test)
        for train, test in splitter.split(matrix, labels)
    )
    scores = {name: np.array([fold[name] for fold in folds]) for name in folds[0]}
    auc, error = scores["auc"].mean(), _standard_error(scores["auc"])
    p_value = stats.t.sf((auc - 0.5) / error, len(folds) - 1) if error else float(auc <= 0.5)
    return Validation(
        method=f"{FOLDS}-fold cross-validation by patient, {REPEATS} repeats",
        patients=len(labels),
        positives=int(labels.sum()),
        metrics={name: _estimate(values) for name, values in scores.items()},
        p_value=float(p_value),
        beats_chance=bool(p_value < ALPHA),
    )


def _fold_metrics(
    recipe: Pipeline, matrix: Array, labels: Array, train: Array, test: Array
) -> dict[str, float]:
    fitted = clone(recipe).fit(matrix[train], labels[train])
    probabilities, truth = fitted.predict_proba(matrix[test])[:, 1], labels[test] == 1
    called = probabilities >= threshold(labels[train])
    sensitivity, specificity = called[truth].mean(), 1 - called[~truth].mean()
    return {
        "auc": roc_auc_score(truth, probabilities),
        "accuracy": (called == truth).mean(),
        "balanced_accuracy": (sensitivity + specificity) / 2,
        "sensitivity": sensitivity,
        "specificity": specificity,
        "brier": ((probabilities - truth) ** 2).mean(),
    }


def _standard_error(scores: Array) -> float:
    """Nadeau and Bengio's correction for folds that share their training patients."""
    return float(np.sqrt(scores.var(ddof=1) * (1 / len(scores) + 1 / (FOLDS - 1))))


def _estimate(scores: Array) -> Estimate:
    mean = float(scores.mean())
    reach = float(stats.t.ppf(1 - ALPHA / 2, len(scores) - 1)) * _standard_error(scores)
    return Estimate(value=mean, low=max(mean - reach, 0), high=min(mean + reach, 1))
