"""Holds the reference of each node to onnxruntime, wherever that has the op for those types."""

import numpy as np
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from harness.models import Case
from harness.reference import onnxruntime_outputs
from random_graphs.graph import GRAPHCORE, Node, Scope, Value

LACKS_IT = (
    errors.Fail,
    errors.InvalidArgument,
    errors.InvalidGraph,
    errors.NotImplemented,
    errors.RuntimeException,
)
# onnxruntime's own error, as a share of the largest element: this check is of meaning only.
SLACK = 2e-3


def is_comparable(node):
    if (
        node.op.startswith((GRAPHCORE, "Random"))
        or node.scopes
        or (len(node.operands) == 3 and node.op == "Dropout")
    ):
        return False
    # ONNX leaves these open: a divisor of 0, an overflow in a reduction, and an unsorted order.
    if node.op.startswith("Reduce") and not node.operands[0].is_float:
        sizes = node.operands[0].ball.size
        most = sizes.clamp(min=1).prod() if node.op == "ReduceProd" else (sizes**2).sum()
        return bool(most < np.iinfo(np.int32).max)
    if node.op in ("Div", "Mod"):
        return bool(node.operands[1].ball.centre.all())
    return node.attributes.get("sorted", 1) and all(x.count for x in node.reads)


def in_single(x):
    dtype = np.dtype(np.float32) if x.is_float else x.dtype
    data = x.ball.centre.numpy() if x.data is None else x.data
    return Value(x.name, dtype, x.ball, "literal", data.astype(dtype))


def witness(node, opset):
    """Whether onnxruntime ran the node. Raises AssertionError if its results differ."""
    if not is_comparable(node):
        return False
    attributes = {key: x for key, x in node.attributes.items() if not key.startswith("__")}
    operands = {x: in_single(x) for x in node.reads}
    results = [in_single(x) for x in node.results]
    alone = Node(node.op, [operands.get(x) for x in node.operands], None, attributes, [], results)
    model = Scope([], [alone], results).to_model(opset)
    for output in model.graph.output:
        output.ClearField("type")
    try:
        theirs = onnxruntime_outputs(Case(model, {}))
    except LACKS_IT:
        return False
    for x, actual in zip(node.results, theirs, strict=True):
        centre, error = x.ball.centre.numpy(), x.ball.error.numpy()
        slack = SLACK * abs(centre).max(initial=0.01) if x.is_float else 0
        agrees = actual.shape == x.shape and (abs(actual - centre) <= 4 * error + slack).all()
        assert agrees, f"onnxruntime and the reference differ on {next(node.lines())}"
    return True
