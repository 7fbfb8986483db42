"""Small ONNX models, each with its inputs."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

GRAPHCORE_OPS = (
    "Atan2",
    "Call",
    "Detach",
    "DynamicSlice",
    "DynamicUpdate",
    "Expm1",
    "Fmod",
    "GeluErf",
    "IdentityLoss",
    "L1",
    "Log1p",
    "MultiConv",
    "Nll",
    "Nop",
    "ReduceMedian",
    "Remainder",
    "Reverse",
    "Scale",
    "ScaledAdd",
    "ScatterReduce",
    "Sort",
    "Subsample",
)
OPSET = 21


@dataclass
class Case:
    model: onnx.ModelProto
    inputs: dict

    @property
    def output_names(self):
        return [output.name for output in self.model.graph.output]


@dataclass
class Const:
    """An operand that is an initializer, and not an input."""

    value: np.ndarray


def ints(*values):
    return Const(np.array(values, np.int64))


def onnx_type(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def node(op_type, inputs, outputs, name=None, **attributes):
    """`inputs` and `outputs` are lists of names, or names with spaces between."""
    inputs, outputs = (x.split() if isinstance(x, str) else x for x in (inputs, outputs))
    domain = "ai.graphcore" if op_type in GRAPHCORE_OPS else ""
    made = helper.make_node(op_type, inputs, outputs, name, domain=domain)
    for key, value in attributes.items():
        kind = onnx.AttributeProto.INTS if isinstance(value, list) and not value else None
        made.attribute.append(helper.make_attribute(key, value, attr_type=kind))
    return made


def graph(nodes, outputs, opset=OPSET, **operands):
    """`operands` are arrays for inputs, and Const for initializers."""
    inputs = {name: np.asarray(x) for name, x in operands.items() if not isinstance(x, Const)}
    body = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(n, onnx_type(x.dtype), x.shape) for n, x in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs.split()],
        [
            numpy_helper.from_array(np.asarray(x.value), name)
            for name, x in operands.items()
            if isinstance(x, Const)
        ],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("ai.graphcore", 1)]
    return Case(helper.make_model(body, opset_imports=opsets, ir_version=10), inputs)


def subgraph(nodes, inputs, outputs, **constants):
    """Its inputs and outputs have no declared types."""
    made = graph(nodes, outputs, **constants).model.graph
    made.input.extend(helper.make_empty_tensor_value_info(name) for name in inputs.split())
    return made


def op(op_type, *operands, outputs=1, opset=OPSET, **attributes):
    """One node, called "the_node", from x0, x1... to y0, y1... An operand of None is left out."""
    names = ["" if x is None else f"x{i}" for i, x in enumerate(operands)]
    results = " ".join(f"y{i}" for i in range(outputs))
    given = {name: x for name, x in zip(names, operands, strict=True) if name}
    return graph([node(op_type, names, results, "the_node", **attributes)], results, opset, **given)


def top_k(x, k, **attributes):
    return op("TopK", x, ints(k), outputs=2, **attributes)


def median(x, **attributes):
    return op("ReduceMedian", x, outputs=2, **attributes)


def multi_conv(*convs, **attributes):
    """Each convolution is (x, w) or (x, w, bias)."""
    operands = [x for conv in convs for x in (*conv, None)[:3]]
    return op("MultiConv", *operands, outputs=len(convs), numConvs=len(convs), **attributes)
