"""An ONNX tensor can name a file that holds its values. This module finds such tensors.

ONNX Runtime opens the file while it loads the graph, so the graph's bytes are searched first. The
`onnx` package comes only with training, so the few fields that matter are described here.
"""

import functools
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# These are all the ways from a model to a tensor, by the field numbers of onnx.proto.
_PARTS: dict[str, dict[int, str]] = {
    "Model": {7: "Graph", 20: "Training", 25: "Function"},
    "Training": {1: "Graph", 2: "Graph"},
    "Function": {7: "Node", 11: "Attribute"},
    "Graph": {1: "Node", 5: "Tensor", 15: "Sparse"},
    "Node": {5: "Attribute"},
    "Attribute": {5: "Tensor", 6: "Graph", 10: "Tensor", 11: "Graph", 22: "Sparse", 23: "Sparse"},
    "Sparse": {1: "Tensor", 2: "Tensor"},
}
_EXTERNAL_DATA, _DATA_LOCATION = 13, 14


def names_external_data(model: bytes) -> bool:
    """Tell whether any tensor lies outside the model. Raise an error if it cannot be parsed."""
    return _is_external(_model_class().FromString(model))


def _is_external(message: Any) -> bool:
    if message.DESCRIPTOR.name == "Tensor":
        return bool(message.external_data) or any(message.data_location)
    return any(_is_external(part) for _, parts in message.ListFields() for part in parts)


@functools.cache
def _model_class() -> Any:
    schema, kinds = descriptor_pb2.FileDescriptorProto(), descriptor_pb2.FieldDescriptorProto
    schema.name = "tensors.proto"
    # Every field is a list, so that a second value cannot hide the first.
    listed = kinds.LABEL_REPEATED
    for name, parts in _PARTS.items():
        add = schema.message_type.add(name=name).field.add
        for n, part in parts.items():
            add(name=f"part{n}", number=n, label=listed, type=kinds.TYPE_MESSAGE, type_name=part)
    add = schema.message_type.add(name="Tensor").field.add
    add(name="external_data", number=_EXTERNAL_DATA, label=listed, type=kinds.TYPE_BYTES)
    add(name="data_location", number=_DATA_LOCATION, label=listed, type=kinds.TYPE_INT32)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))
