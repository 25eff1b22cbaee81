"""A graph that names a file outside its bundle is refused before ONNX Runtime sees it."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from nacrad import Refusal
from nacrad.bundle.archive import read_archive, write_archive
from nacrad.bundle.external_data import names_external_data
from nacrad.bundle.graph import Graph
from nacrad.bundle.model import Model
from support.command import ROOT

DEMO = read_archive(ROOT / "models" / "demo")


def ways_to_a_tensor(kind=onnx.ModelProto.DESCRIPTOR, way=()):
    """Every chain of fields in ONNX's own schema that uses no field twice."""
    if kind.name == "TensorProto":
        yield way
        return
    for field in kind.fields:
        if field.message_type and field not in way:
            yield from ways_to_a_tensor(field.message_type, (*way, field))


def test_a_tensor_is_found_wherever_the_schema_allows_one():
    ways = list(ways_to_a_tensor())
    assert len(ways) > 50
    for way in ways:
        part = model = onnx.ModelProto()
        for field in way:
            part = getattr(part, field.name)
            part = part.add() if hasattr(part, "add") else part
        part.name, part.data_location = "external_data", onnx.TensorProto.DEFAULT
        assert not names_external_data(model.SerializeToString())
        part.data_location = onnx.TensorProto.EXTERNAL
        assert names_external_data(model.SerializeToString()), [field.name for field in way]


def test_a_bundle_whose_weights_lie_in_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = DEMO.manifest.variants[0].graph
    model = onnx.load_from_string(DEMO.files[name])
    onnx.save(model, name, save_as_external_data=True, location="weights", size_threshold=0)
    assert (tmp_path / "weights").stat().st_size
    files = DEMO.files | {name: (tmp_path / name).read_bytes()}
    write_archive(tmp_path / "bundle", DEMO.manifest, files)
    monkeypatch.delattr(onnxruntime, "InferenceSession")
    with pytest.raises(Refusal, match=r"names external data.*unsafe-bundle"):
        Model.load(tmp_path / "bundle")


def test_a_graph_in_two_pieces_is_searched_whole():
    tensor = numpy_helper.from_array(np.ones(2), "weights")
    tensor.external_data.add(key="location", value="weights")
    first = helper.make_model(helper.make_graph([], "first", [], [], [tensor]))
    with pytest.raises(Refusal, match="names external data"):
        Graph(first.SerializeToString() + DEMO.files[DEMO.manifest.variants[0].graph])


def test_the_runtimes_own_format_is_not_loaded(tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "graph.ort")
    options.log_severity_level = 4
    onnxruntime.InferenceSession(DEMO.files[DEMO.manifest.variants[0].graph], options)
    with pytest.raises(Refusal, match="not valid ONNX"):
        Graph((tmp_path / "graph.ort").read_bytes())
