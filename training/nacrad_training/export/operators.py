"""Each estimator as ONNX nodes. Scores and probabilities are matrices of one column.

skl2onnx converts what is not registered here. Its imputer and SVM work in single precision only,
and it does not know our parts.
"""

from functools import singledispatch
from typing import Any

import numpy as np
from onnx import TensorProto
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from nacrad_training.export.builder import OPSETS, Builder
from nacrad_training.parts import BalancedSVC, Clipper, RelevanceRidge, Squasher
from nacrad_training.parts.base import Estimator
from nacrad_training.parts.blend import WeightedSum
from nacrad_training.parts.calibration import LogOdds
from nacrad_training.parts.svm_search import SearchedSVC


@singledispatch
def transformed(step: Estimator, node: Builder, x: str) -> str:
    return node.embed(_converted(step, DoubleTensorType, None), x)


@singledispatch
def score(fitted: Estimator, node: Builder, x: str) -> str:
    """What `raw_score` gives."""
    if hasattr(fitted, "decision_function"):
        return _converted_classifier(fitted, node, x, raw_scores=True)
    return probability(fitted, node, x)


@singledispatch
def probability(fitted: Estimator, node: Builder, x: str) -> str:
    return _converted_classifier(fitted, node, x)


def _converted(fitted: Estimator, tensor: Any, options: dict[str, bool] | None) -> Any:
    return convert_sklearn(
        fitted,
        name="part",
        initial_types=[("x", tensor([None, fitted.n_features_in_]))],
        options={id(fitted): options} if options else None,
        target_opset=OPSETS,
    )


def _converted_classifier(fitted: Estimator, node: Builder, x: str, **options: bool) -> str:
    # scikit-learn's trees also compare in single precision.
    model = _converted(fitted, FloatTensorType, {"zipmap": False, **options})
    both = node.embed(model, node("Cast", x, to=TensorProto.FLOAT))
    return node("Cast", node.columns(both, [1]), to=TensorProto.DOUBLE)


@transformed.register(SimpleImputer)
def _imputed(step: SimpleImputer, node: Builder, x: str) -> str:
    return node("Where", node("IsNaN", x), step.statistics_, x)


@transformed.register(StandardScaler)
def _standardised(step: StandardScaler, node: Builder, x: str) -> str:
    centred = node("Sub", x, step.mean_) if step.with_mean else x
    return node("Div", centred, step.scale_) if step.with_std else centred


@transformed.register(Clipper)
def _clipped(step: Clipper, node: Builder, x: str) -> str:
    return node("Min", node("Max", x, step.low_), step.high_)


@transformed.register(Squasher)
def _squashed(step: Squasher, node: Builder, x: str) -> str:
    scaled = node("Div", node("Sub", x, step.centre_), step.scale_)
    bend = node("Add", node("Div", node("Mul", scaled, scaled), step.LIMIT**2), 1)
    return node("Div", scaled, node("Sqrt", bend))


@transformed.register(SelectorMixin)
def _selected(step: SelectorMixin, node: Builder, x: str) -> str:
    return node.columns(x, step.get_support(indices=True))


def _before_last_step(fitted: Pipeline, node: Builder, x: str) -> str:
    for _, step in fitted.steps[:-1]:
        # A sampler acts in training only.
        x = x if hasattr(step, "fit_resample") else transformed(step, node, x)
    return x


@score.register(Pipeline)
def _pipeline_score(fitted: Pipeline, node: Builder, x: str) -> str:
    return score(fitted[-1], node, _before_last_step(fitted, node, x))


@probability.register(Pipeline)
def _pipeline_probability(fitted: Pipeline, node: Builder, x: str) -> str:
    return probability(fitted[-1], node, _before_last_step(fitted, node, x))


@probability.register(LogOdds)
@probability.register(LogisticRegression)
def _sigmoid(fitted: Estimator, node: Builder, x: str) -> str:
    return node("Div", 1, node("Add", node("Exp", node("Neg", score(fitted, node, x))), 1))


@score.register(RelevanceRidge)
@score.register(LogisticRegression)
def _linear(fitted: Estimator, node: Builder, x: str) -> str:
    return node("Add", node("MatMul", x, fitted.coef_.reshape(-1, 1)), fitted.intercept_)


@score.register(WeightedSum)
def _weighted_sum(fitted: WeightedSum, node: Builder, x: str) -> str:
    total: str | float = fitted.intercept_
    for term, weight in zip(fitted.terms_, fitted.weights_, strict=True):
        own = node.columns(x, np.arange(fitted.n_features_in_)[term.columns])
        centred = node("Sub", score(term.fitted, node, own), term.mean)
        total = node("Add", node("Mul", centred, weight / term.scale), total)
    return str(total)


@score.register(SearchedSVC)
def _searched(fitted: SearchedSVC, node: Builder, x: str) -> str:
    return score(fitted.svm_, node, node.columns(x, np.flatnonzero(fitted.support_)))


@score.register(BalancedSVC)
def _balanced(fitted: BalancedSVC, node: Builder, x: str) -> str:
    return score(fitted.svc_, node, x)


@score.register(SVC)
def _support_vectors(fitted: SVC, node: Builder, x: str) -> str:
    if fitted.kernel != "rbf" or isinstance(fitted.gamma, str):
        return _converted_classifier(fitted, node, x)
    vectors = fitted.support_vectors_
    lengths = node("MatMul", node("Mul", x, x), np.ones((vectors.shape[1], 1)))
    both = node("Add", lengths, (vectors**2).sum(axis=1))
    distances = node("Sub", both, node("MatMul", x, 2 * vectors.T))
    kernel = node("Exp", node("Mul", distances, -fitted.gamma))
    return node("Add", node("MatMul", kernel, fitted.dual_coef_.T), fitted.intercept_)
