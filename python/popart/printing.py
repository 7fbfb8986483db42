"""`printtensor`: its values leave the device as anchors do, and are printed when the step ends."""

import sys
from collections.abc import Mapping

import numpy as np
from onnx import ModelProto, NodeProto

from ipusim._names import GRAPHCORE_DOMAIN
from popart.dataflow import reservedGradientPrefix
from popart.protos import find_attribute, remove_if
from popart.tensor_info import Array

_PREFIX = "Printed/"


def is_print(node: NodeProto) -> bool:
    return (node.domain, node.op_type) == (GRAPHCORE_DOMAIN, "PrintTensor")


def silence(node: NodeProto) -> None:
    node.op_type = "Nop"
    remove_if(node.attribute, lambda attribute: attribute.name in ("title", "print_gradient"))


def replace_prints(model: ModelProto, training: bool) -> dict[str, str]:
    """Returns the anchors to print, with their titles. A print in a subgraph stays."""
    titles = {}
    nodes = model.graph.node
    for index in reversed(range(len(nodes))):
        node = nodes[index]
        if not is_print(node) or len(node.input) != 1 or len(node.output) != 1:
            continue
        title, gradient = find_attribute(node, "title"), find_attribute(node, "print_gradient")
        text = (title and title.s.decode(errors="replace")) or node.input[0]
        # An id of its own, as the user may anchor the result with another return type.
        id = _PREFIX + node.output[0]
        if training and (gradient is None or gradient.i):
            titles[reservedGradientPrefix() + id] = f"{text}_gradient"
        titles[id] = text
        silence(node)
        follower = NodeProto()
        follower.CopyFrom(node)
        node.output[0] = follower.input[0] = id
        nodes.insert(index + 1, follower)
    return dict(reversed(titles.items()))


def print_step(titles: Mapping[str, str], values: Mapping[str, Array]) -> None:
    """The first axis of each value counts the micro-batches of all replicas."""
    for batch in zip(*(values[id] for id in titles), strict=True):
        for title, value in zip(titles.values(), batch, strict=True):
            print(f"{title}: {np.array2string(np.asarray(value))}", file=sys.stderr)
