"""Edits that a session makes to its model before the compiler sees it."""

from collections.abc import Iterable

from onnx import ModelProto

from ipusim._graphs import add_defaults, ancestors, nested_nodes
from ipusim._hints import HINTS, as_hints
from ipusim._names import CONVOLUTIONS, MATMULS
from popart.errors import popart_exception, translated
from popart.options import SessionOptions
from popart.protos import remove_if
from popart.training import is_optimizer_state


def with_options(model: ModelProto, options: SessionOptions) -> ModelProto:
    """A copy, with the options as hints: those for convolutions must not reach matmuls."""
    edited = ModelProto()
    edited.CopyFrom(model)
    remove_if(edited.graph.initializer, lambda tensor: is_optimizer_state(tensor.name))
    matmul_options = dict(options.matmulOptions)
    if options.partialsTypeMatMuls:
        matmul_options["partialsType"] = options.partialsTypeMatMuls
    if unknown := [key for key in matmul_options if key not in HINTS]:
        raise popart_exception(
            f"matmulOptions '{unknown[0]}' is not supported. The options are: {', '.join(HINTS)}"
        )
    with translated():
        hints = dict.fromkeys(CONVOLUTIONS, as_hints(options.convolutionOptions))
        hints |= dict.fromkeys(MATMULS, as_hints(matmul_options))
    for node in nested_nodes(edited.graph.node):
        add_defaults(node, hints.get(node.op_type, ()))
    return edited


def pruned(model: ModelProto, wanted: Iterable[str]) -> ModelProto:
    """A copy with only the nodes and inputs that lead to these tensors, and all the weights."""
    needed = ancestors(model.graph.node, wanted)
    edited = ModelProto()
    edited.CopyFrom(model)
    remove_if(edited.graph.node, lambda node: needed.isdisjoint(node.output))
    remove_if(edited.graph.input, lambda value: value.name not in needed)
    del edited.graph.output[:]
    return edited
