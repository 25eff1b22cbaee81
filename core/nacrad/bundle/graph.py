"""This module runs a variant's ONNX graph."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnxruntime

from nacrad.arrays import Array
from nacrad.bundle.archive import Damaged, damaged
from nacrad.bundle.external_data import names_external_data
from nacrad.clinical import Variable

INPUT = "inputs"
OUTPUT = "probabilities"


def design_matrix(values: Array, names: Sequence[str], variables: Mapping[str, Variable]) -> Array:
    """Return the matrix that estimators and graphs take.

    It has one column for each input, except that a categorical input has one for each category.
    """
    columns = []
    for name, column in zip(names, values.T, strict=True):
        if name in variables and variables[name].type == "category":
            for index in range(len(variables[name].categories)):
                columns.append(np.where(np.isnan(column), np.nan, column == index))
        else:
            columns.append(column)
    return np.column_stack(columns).astype(np.float64)


class Graph:
    def __init__(self, content: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        # The runtime also has a format of its own, which is not searched for external data.
        options.add_session_config_entry("session.load_model_format", "ONNX")
        try:
            if names_external_data(content):
                raise Damaged(
                    "unsafe-bundle",
                    "A graph of the bundle names external data, which no checksum covers.",
                    "Save the graph with all its tensors inside it, or train the bundle again.",
                )
            self._session = onnxruntime.InferenceSession(
                content, options, providers=["CPUExecutionProvider"]
            )
        except Damaged:
            raise
        except Exception as error:  # onnxruntime's errors share no base class.
            raise damaged("a graph is not valid ONNX") from error

    def probabilities(self, matrix: Array) -> Array:
        """Return the probability of the positive class for each row."""
        try:
            return np.asarray(self._session.run([OUTPUT], {INPUT: matrix})[0][:, 1], np.float64)
        except Exception as error:
            raise damaged("a graph does not fit its variant's inputs") from error
