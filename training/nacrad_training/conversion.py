"""A fitted pipeline as an ONNX graph in double precision, proved to agree with it."""

from typing import Any

import numpy as np
from skl2onnx import convert_sklearn
from skl2onnx.algebra import onnx_ops
from skl2onnx.common.data_types import DoubleTensorType
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from nacrad import Refusal
from nacrad.bundle.graph import INPUT, Graph
from nacrad.imaging.volume import Array

TOLERANCE = 5e-6
_OPSETS = {"": 20, "ai.onnx.ml": 3}


def to_graph(fitted: Pipeline, matrix: Array) -> bytes:
    """Agreement is checked on every row of `matrix`."""
    model = convert_sklearn(
        fitted,
        name="nacrad",
        initial_types=[(INPUT, DoubleTensorType([None, matrix.shape[1]]))],
        options={id(fitted[-1]): {"zipmap": False}},
        custom_conversion_functions={SimpleImputer: _convert_imputer},
        target_opset=_OPSETS,
    )
    content: bytes = model.SerializeToString()
    error = np.abs(Graph(content).probabilities(matrix) - fitted.predict_proba(matrix)[:, 1]).max()
    if not error <= TOLERANCE:
        raise Refusal(
            "export-mismatch",
            f"The ONNX graph differs from the fitted model by {error:.2g} in probability.",
            "Report this, with the recipe and the versions of scikit-learn and skl2onnx.",
        )
    return content


def _convert_imputer(scope: Any, operator: Any, container: Any) -> None:
    # ONNX's own imputer works in single precision only.
    values, version = operator.inputs[0], container.target_opset
    onnx_ops.OnnxWhere(
        onnx_ops.OnnxIsNaN(values, op_version=version),
        operator.raw_operator.statistics_.astype(np.float64),
        values,
        op_version=version,
        output_names=operator.outputs[:1],
    ).add_to(scope, container)
