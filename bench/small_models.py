"""Models of a few nodes, and data for them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper

Array = NDArray[Any]


def make_model(
    nodes: list[NodeProto],
    inputs: Mapping[str, Array],
    outputs: Iterable[str],
    constants: Mapping[str, Array],
    opset: int = 17,
) -> bytes:
    """The inputs get the types of their arrays."""
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in inputs.items()
    ]
    graph = helper.make_graph(
        nodes,
        "bench",
        declared,
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("ai.graphcore", 1)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())


def one_node_model(node: NodeProto, x: Array, constants: Mapping[str, Array]) -> bytes:
    """Its only input is called x."""
    return make_model([node], {"x": x}, node.output, constants)


def small_integers(*shape: int) -> NDArray[np.float32]:
    """They keep all sums exact."""
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(np.float32)
