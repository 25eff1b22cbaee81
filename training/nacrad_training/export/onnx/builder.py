"""The builder collects the nodes of an ONNX graph."""

import itertools
from typing import Any

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper

from nacrad.bundle.graph import INPUT, OUTPUT

OPSETS = {"": 20, "ai.onnx.ml": 3}
_IR_VERSION = 10


class Builder:
    """Collect nodes and constants. The methods take and return tensors by their names."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._numbers = itertools.count()

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """Add a node. Operands that are not names become constants in double precision."""
        names = [o if isinstance(o, str) else self.constant(o, np.float64) for o in operands]
        output = f"t{next(self._numbers)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def constant(self, values: Any, dtype: type) -> str:
        name = f"c{next(self._numbers)}"
        self._constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def columns(self, matrix: str, indices: Any) -> str:
        return self("Gather", matrix, self.constant(indices, np.int64), axis=1)

    def kth_smallest(self, matrix: str, place: int) -> str:
        """Take from each row the value at `place` in ascending order, counting from 1."""
        values, indices = (f"t{next(self._numbers)}" for _ in range(2))
        operands = [matrix, self.constant([place], np.int64)]
        self._nodes.append(helper.make_node("TopK", operands, [values, indices], largest=0))
        return self.columns(values, [place - 1])

    def embed(self, model: onnx.ModelProto, operand: str) -> str:
        """Add another graph, and return its last output."""
        graph = compose.add_prefix_graph(model.graph, f"g{next(self._numbers)}_")
        self._nodes += [helper.make_node("Identity", [operand], [graph.input[0].name]), *graph.node]
        self._constants += graph.initializer
        return str(graph.output[-1].name)

    def serialised(self, width: int, result: str) -> bytes:
        def matrix(name: str, columns: int) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(name, onnx.TensorProto.DOUBLE, [None, columns])

        nodes = [*self._nodes, helper.make_node("Identity", [result], [OUTPUT])]
        ends = [matrix(INPUT, width)], [matrix(OUTPUT, 2)]
        model = helper.make_model(
            helper.make_graph(nodes, "nacrad", *ends, self._constants),
            opset_imports=[helper.make_opsetid(*pair) for pair in OPSETS.items()],
            ir_version=_IR_VERSION,
        )
        return bytes(model.SerializeToString())
