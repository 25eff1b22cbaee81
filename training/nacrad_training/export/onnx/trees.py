"""Our compiled trees become one ONNX node, which compares and sums in double precision."""

import numpy as np
from onnx import TensorProto, numpy_helper

from nacrad.arrays import Array
from nacrad_training.estimators.trees.growth import LEAF, Trees
from nacrad_training.export.onnx.builder import Builder


def tree_sum(trees: Trees, node: Builder, x: str) -> str:
    column, value, kept = _pruned(trees)
    owner = np.repeat(np.arange(len(trees.starts) - 1), np.diff(trees.starts))
    places = kept.cumsum() - 1
    first = places[trees.starts[owner]]
    number, left = (places - first)[kept], (places[trees.child] - first)[kept]
    owner, column, value = owner[kept], column[kept], value[kept]
    is_leaf = column == LEAF
    total = node(
        "TreeEnsembleRegressor",
        x,
        domain="ai.onnx.ml",
        n_targets=1,
        nodes_treeids=owner.tolist(),
        nodes_nodeids=number.tolist(),
        nodes_modes=np.where(is_leaf, b"LEAF", b"BRANCH_LEQ").tolist(),
        nodes_featureids=np.where(is_leaf, 0, column).tolist(),
        nodes_values_as_tensor=numpy_helper.from_array(np.where(is_leaf, 0, value)),
        nodes_truenodeids=np.where(is_leaf, 0, left).tolist(),
        nodes_falsenodeids=np.where(is_leaf, 0, left + 1).tolist(),
        target_treeids=owner[is_leaf].tolist(),
        target_nodeids=number[is_leaf].tolist(),
        target_ids=[0] * int(is_leaf.sum()),
        target_weights_as_tensor=numpy_helper.from_array(value[is_leaf]),
    )
    return node("Cast", total, to=TensorProto.DOUBLE)


def _pruned(trees: Trees) -> tuple[Array, Array, Array]:
    """Undo splits between equal leaves, and return the columns, values and a mask of kept nodes."""
    column, value, kept = trees.column.copy(), trees.value.copy(), np.ones(len(trees.value), bool)
    while True:
        splits = np.flatnonzero(column != LEAF)
        left = trees.child[splits]
        redundant = (
            (column[left] == LEAF) & (column[left + 1] == LEAF) & (value[left] == value[left + 1])
        )
        if not redundant.any():
            return column, value, kept
        column[splits[redundant]], value[splits[redundant]] = LEAF, value[left[redundant]]
        kept[left[redundant]] = kept[left[redundant] + 1] = False
