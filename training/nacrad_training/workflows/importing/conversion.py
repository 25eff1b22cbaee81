"""A foreign pipeline as a bundle's graph, proved to agree with it."""

import copy
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from nacrad import Refusal
from nacrad.arrays import Array
from nacrad.bundle.graph import INPUT, Graph
from nacrad_training.estimators.base import Estimator
from nacrad_training.export.onnx.builder import OPSETS, Builder
from nacrad_training.export.onnx.operators import probability, score
from nacrad_training.workflows.importing.pipeline import ForeignPipeline, briefly

# skl2onnx has many estimators in single precision only.
TOLERANCE = 1e-4
_Converter = Callable[[Estimator, Builder, str], str]


@dataclass(frozen=True)
class Converted:
    content: bytes
    fills_with_medians: bool  # the table's, as the pipeline's own way could not be kept

    def predict_proba(self, matrix: Array) -> Array:
        positive = Graph(self.content).probabilities(np.ascontiguousarray(matrix))
        return np.column_stack([1 - positive, positive])


def converted(
    pipeline: ForeignPipeline, matrix: Array, order: Sequence[int], positive: int
) -> Converted:
    """The graph takes `matrix`, of which the pipeline takes the columns `order`."""
    medians, rows = np.nanmedian(matrix[:, order], axis=0), _with_gaps(matrix)
    own = rows[:, order]
    try:
        expected = {True: pipeline.probabilities(np.where(np.isnan(own), medians, own))}
    except Exception as error:  # It is the researcher's code.
        raise Refusal(
            "bad-pipeline",
            f"The pipeline fails on the table's values ({briefly(error)}).",
            "It must take a matrix of numbers; code its categories as numbers before it.",
        ) from error
    # Its own way with missing values comes first, if it has one.
    with suppress(Exception):
        expected = {False: pipeline.probabilities(own), **expected}
    errors, failure = list[float](), ""
    for fills, probabilities in expected.items():
        for converter in _CONVERTERS:
            node = Builder()
            x = node.columns(INPUT, order)
            x = node("Where", node("IsNaN", x), medians, x) if fills else x
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    second = converter(pipeline.fitted, node, x)
                # Single precision can pass 0 or 1 by a little.
                second = node("Clip", second, 0, 1)
                both = [node("Sub", 1, second), second][:: 1 if positive else -1]
                content = node.serialised(matrix.shape[1], node("Concat", *both, axis=1))
                found = Graph(content).probabilities(rows)
            except Exception as error:  # skl2onnx's errors share no base class.
                failure = failure or briefly(error)
                continue
            errors.append(
                float(np.nan_to_num(np.abs(found - probabilities[:, positive]), nan=1).max())
            )
            if errors[-1] <= TOLERANCE:
                return Converted(content, fills)
    how = f"its graph is off by {min(errors):.2g} in probability" if errors else failure
    raise Refusal(
        "unconvertible-pipeline",
        f"skl2onnx cannot convert the pipeline faithfully ({how}).",
        "Build it from steps that skl2onnx supports, or use `nacrad train`.",
    )


def _with_gaps(matrix: Array) -> Array:
    """The table's rows, and some of them again with every other value missing."""
    gaps = np.repeat(matrix[:8], 2, axis=0)
    gaps[0::2, 0::2] = gaps[1::2, 1::2] = np.nan
    return np.vstack([matrix, gaps])


def _whole(tensor: Any, element: int, fitted: Estimator, node: Builder, x: str) -> str:
    model = convert_sklearn(
        fitted,
        name="imported",
        initial_types=[("x", tensor([None, fitted.n_features_in_]))],
        options={"zipmap": False},
        target_opset=OPSETS,
    )
    both = node.embed(model, node("Cast", x, to=element))
    return node("Cast", node.columns(both, [1]), to=TensorProto.DOUBLE)


def _plainer(fitted: Estimator) -> Estimator:
    """An estimator with the same score, of a kind that our own operators know."""
    if isinstance(fitted, Pipeline):
        *first, (name, last) = (step for step in fitted.steps if hasattr(step[1], "fit"))
        return Pipeline([*first, (name, _plainer(last))])
    if hasattr(fitted, "coef_"):
        linear = LogisticRegression()
        linear.coef_, linear.intercept_ = fitted.coef_, fitted.intercept_
        return linear
    if isinstance(fitted, SVC):
        # Only this private attribute has the number that "scale" or "auto" stood for.
        return copy.copy(fitted).set_params(gamma=fitted._gamma)
    return fitted


def _calibrated(fitted: Estimator, node: Builder, x: str) -> str:
    """CalibratedClassifierCV with sigmoids, which skl2onnx gets wrong around a pipeline."""
    members = []
    for member in fitted.calibrated_classifiers_:
        (sigmoid,) = member.calibrators
        line = node(
            "Add", node("Mul", score(_plainer(member.estimator), node, x), sigmoid.a_), sigmoid.b_
        )
        members.append(node("Div", 1, node("Add", node("Exp", line), 1)))
    return node("Div", node("Sum", *members), len(members))


# Each gives the second class's probability. Our own come first: they scale in double precision,
# without which a tree can take another branch.
_CONVERTERS: tuple[_Converter, ...] = (
    probability,
    partial(_whole, DoubleTensorType, TensorProto.DOUBLE),
    partial(_whole, FloatTensorType, TensorProto.FLOAT),
    lambda fitted, node, x: probability(_plainer(fitted), node, x),
    _calibrated,
)
