"""Edits that a session makes to its model before the compiler sees it."""

from collections.abc import Iterable, Mapping
from typing import Any

from onnx import AttributeProto, ModelProto

from ipusim._graphs import ancestors, nested_nodes
from popart.errors import popart_exception
from popart.options import SessionOptions
from popart.protos import make_attribute, remove_if
from popart.training import is_optimizer_state

_CONVOLUTIONS = ("Conv", "ConvTranspose", "MultiConv")
_MATMULS = ("MatMul", "Gemm")
_FLAGS = {"true": 1, "false": 0}
_HINTS = {
    "availableMemoryProportion": ("__available_memory", AttributeProto.FLOAT),
    "partialsType": ("__partials_type", AttributeProto.STRING),
    "enableConvDithering": ("__enable_conv_dithering", AttributeProto.INT),
}


def whole_model_options(options: SessionOptions) -> dict[str, str]:
    """The convolution options that no attribute of a node can carry."""
    return {key: value for key, value in options.convolutionOptions.items() if key not in _HINTS}


def with_options(model: ModelProto, options: SessionOptions) -> ModelProto:
    """A copy, with the options as hints: those for convolutions must not reach matmuls."""
    edited = ModelProto()
    edited.CopyFrom(model)
    remove_if(edited.graph.initializer, lambda tensor: is_optimizer_state(tensor.name))
    matmul_options = dict(options.matmulOptions)
    if options.partialsTypeMatMuls:
        matmul_options["partialsType"] = options.partialsTypeMatMuls
    for key in matmul_options.keys() - _HINTS.keys():
        raise popart_exception(
            f"matmulOptions '{key}' is not supported. The options are: {', '.join(_HINTS)}"
        )
    hints = dict.fromkeys(_CONVOLUTIONS, _as_hints(options.convolutionOptions))
    hints |= dict.fromkeys(_MATMULS, _as_hints(matmul_options))
    for node in nested_nodes(edited.graph.node):
        own = {attribute.name for attribute in node.attribute}
        node.attribute.extend(hint for hint in hints.get(node.op_type, ()) if hint.name not in own)
    return edited


def _as_hints(options: Mapping[str, Any]) -> list[AttributeProto]:
    hints = []
    for key, (attribute, kind) in _HINTS.items():
        if key in options:
            try:
                text = str(options[key]).lower()
                value = int(_FLAGS.get(text, text)) if kind == AttributeProto.INT else text
                hints.append(make_attribute(attribute, value, kind))
            except (ValueError, popart_exception):
                raise popart_exception(f"The option {key} cannot be {options[key]!r}") from None
    return hints


def pruned(model: ModelProto, wanted: Iterable[str]) -> ModelProto:
    """A copy with only the nodes and inputs that lead to these tensors, and all the weights."""
    needed = ancestors(model.graph.node, wanted)
    edited = ModelProto()
    edited.CopyFrom(model)
    remove_if(edited.graph.node, lambda node: needed.isdisjoint(node.output))
    remove_if(edited.graph.input, lambda value: value.name not in needed)
    del edited.graph.output[:]
    return edited
