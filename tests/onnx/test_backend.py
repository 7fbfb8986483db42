import numpy as np
import pytest
from onnx import TensorProto, helper

import ipusim
from harness.models import Const, graph, node, op
from ipusim import backend

X = np.arange(6, dtype=np.float32)


def test_a_prepared_model_follows_its_inputs():
    case = op("Reshape", X, np.array([2, 3]))
    case.model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "n"
    prepared = backend.prepare(case.model, tiles=2)
    for x, shape in [(X, [2, 3]), (-X, [2, 3]), (X, [3, 2]), (X[:4], [2, 2])]:
        outputs = prepared.run([x, np.array(shape)])
        np.testing.assert_array_equal(outputs[0], x.reshape(shape), strict=True)
        assert outputs["y0"] is outputs[0]
    with pytest.raises(ipusim.Error, match="got 1 inputs"):
        prepared.run(X)


def test_an_input_may_replace_an_initializer():
    model = graph([node("Add", "x w", "y")], "y", x=X, w=Const(X)).model
    model.graph.input.append(helper.make_tensor_value_info("w", TensorProto.FLOAT, [6]))
    prepared = backend.prepare(model, tiles=2)
    np.testing.assert_array_equal(prepared.run(X).y, 2 * X)
    np.testing.assert_array_equal(prepared.run({"x": X, "w": 2 * X}).y, 3 * X)


def test_one_node_with_compile_settings():
    add, terms = node("Add", "a b", "y"), [np.float32(2048), np.float32(1)]
    assert backend.run_node(add, terms, tiles=1) == (2049,)
    assert backend.run_node(add, terms, tiles=1, precision="fp16") == (2048,)


def test_what_is_not_supported():
    assert backend.is_compatible(op("Relu", X).model)
    assert not backend.is_compatible(op("NonZero", X).model)
    with pytest.raises(ipusim.Error, match="NonZero"):
        backend.prepare(op("NonZero", X).model)
    with pytest.raises(ipusim.Error, match="CUDA"):
        backend.prepare(op("Relu", X).model, "CUDA")
