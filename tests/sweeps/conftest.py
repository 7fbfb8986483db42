import numpy as np
import onnx
import pytest

from harness.models import Const, graph, node


@pytest.fixture
def model(tmp_path, monkeypatch):
    """A dense layer on f32[batch,96], whose 24 KiB of weights lie beside its file."""
    monkeypatch.chdir(tmp_path)
    w = Const(np.random.default_rng(0).random((96, 64), np.float32))
    nodes = [node("MatMul", "x w", "product", "dense"), node("Relu", "product", "y", "relu")]
    proto = graph(nodes, "y", x=np.zeros((1, 96), np.float32), w=w).model
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    onnx.save(proto, "model.onnx", save_as_external_data=True, location="weights")
    return "model.onnx"
