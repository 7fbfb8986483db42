"""The types of a graph's tensors, worked out a node at a time.

There are no shape rules here. Each node goes into a small model of its own, a probe, for ipusim to
type. ONNX's inference stands in for the ops that ipusim lacks.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import onnx
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, TypeProto, ValueInfoProto

import ipusim
from ipusim._graphs import nested_nodes, operands
from ipusim._names import GRAPHCORE_DOMAIN
from popart.errors import popart_exception, translated
from popart.printing import is_print, silence
from popart.protos import ONNX_DOMAIN, remove_if
from popart.tensor_info import NUMPY_TYPES, TensorInfo, data_type

# Operands that fix a shape (k, axes, pads, scales) are lists of at most this length.
_LONGEST_SHAPE_OPERAND = 64
_OPS_THAT_READ_ONLY_TYPES = ("Shape", "Size")


@dataclass
class Tensor:
    """What is known about a tensor while its graph is being built."""

    type: TypeProto = field(default_factory=TypeProto)
    #: What gives its value, if that is known now and could fix another tensor's shape.
    source: NodeProto | TensorProto | None = None
    #: Why the type is incomplete, if it is.
    doubt: str = "the model leaves it open"

    @property
    def info(self) -> TensorInfo | None:
        """None unless the element type and every size are known."""
        tensor = self.type.tensor_type
        if tensor.elem_type not in NUMPY_TYPES or not tensor.HasField("shape"):
            return None
        if not all(dim.HasField("dim_value") and dim.dim_value >= 0 for dim in tensor.shape.dim):
            return None
        return TensorInfo(tensor.elem_type, [dim.dim_value for dim in tensor.shape.dim])

    @property
    def rank(self) -> int | None:
        tensor = self.type.tensor_type
        return len(tensor.shape.dim) if tensor.HasField("shape") else None

    def value_info(self, name: str) -> ValueInfoProto:
        return ValueInfoProto(name=name, type=self.type if self.type.ByteSize() else None)

    def remember_source(self, source: NodeProto | TensorProto) -> None:
        info = self.info
        if info and info.rank() <= 1 and info.nelms() <= _LONGEST_SHAPE_OPERAND:
            self.source = source


def tensor_of(info: TensorInfo) -> Tensor:
    return Tensor(onnx.helper.make_tensor_type_proto(info.dataType(), info.shape()))


def tensor_of_initializer(initializer: TensorProto) -> Tensor:
    tensor = Tensor(onnx.helper.make_tensor_type_proto(initializer.data_type, initializer.dims))
    tensor.remember_source(initializer)
    return tensor


def infer_outputs(
    node: NodeProto, tensors: Mapping[str, Tensor], opsets: Mapping[str, int]
) -> list[Tensor]:
    """Raises if the node is wrong. An op that nobody can type gets outputs of unknown type."""
    inputs = [tensors[name] for name in operands(node)]
    probe = _probe(node, tensors, opsets)
    doubt = next((tensor.doubt for tensor in inputs if tensor.info is None), None)
    doubt = doubt or _missing_op(probe.graph)
    types = _ask_onnx(probe, node) if doubt else _ask_ipusim(probe)
    outputs = [Tensor(types.get(name, TypeProto()), doubt=doubt or "") for name in node.output]
    if node.op_type in _OPS_THAT_READ_ONLY_TYPES or all(tensor.source for tensor in inputs):
        for output in outputs:
            output.remember_source(node)
    return outputs


def _probe(node: NodeProto, tensors: Mapping[str, Tensor], opsets: Mapping[str, int]) -> ModelProto:
    """The node, after whatever computes those of its operands that could fix a shape."""
    imports = [
        onnx.helper.make_opsetid("" if domain == ONNX_DOMAIN else domain, version)
        for domain, version in opsets.items()
    ]
    model = ModelProto(ir_version=4, opset_import=imports)
    graph = model.graph
    graph.name = "probe"
    defined: set[str] = set()
    pending = [node]
    while pending:
        name = next((name for name in operands(pending[-1]) if name not in defined), None)
        if name is None:
            graph.node.append(pending.pop())
            defined.update(graph.node[-1].output)
            continue
        source = tensors[name].source
        if isinstance(source, NodeProto):
            pending.append(source)
            continue
        defined.add(name)
        if source is None:
            graph.input.append(tensors[name].value_info(name))
        else:
            graph.initializer.append(source)
    _remove_hints(graph)
    return model


def _remove_hints(graph: GraphProto) -> None:
    """Hints and prints change no type, and it is the session that accepts or refuses them."""
    for node in nested_nodes(graph.node):
        if is_print(node):
            silence(node)
        remove_if(node.attribute, lambda attribute: attribute.name.startswith("__"))


def _missing_op(graph: GraphProto) -> str | None:
    supported = ipusim.supported_ops()
    for node in nested_nodes(graph.node):
        name = (
            node.op_type if node.domain in ("", ONNX_DOMAIN) else f"{node.domain}::{node.op_type}"
        )
        if name not in supported:
            return f"it depends on the op {name}, which ipusim does not support"
    return None


def _ask_ipusim(probe: ModelProto) -> dict[str, TypeProto]:
    with translated():
        types = ipusim.infer_types(probe.SerializeToString())
    return {
        name: onnx.helper.make_tensor_type_proto(data_type(found.dtype), found.shape)
        for name, found in types.items()
    }


def _ask_onnx(probe: ModelProto, node: NodeProto) -> dict[str, TypeProto]:
    # With anything unknown, ONNX cannot tell a wrong node from a right one.
    strict = all(Tensor(value.type).info for value in probe.graph.input) and all(
        inner.domain != GRAPHCORE_DOMAIN for inner in nested_nodes(probe.graph.node)
    )
    try:
        typed = onnx.shape_inference.infer_shapes(probe, strict_mode=strict, data_prop=True)
    except onnx.shape_inference.InferenceError as error:
        inputs = ", ".join(f"'{name}'" for name in node.input)
        raise popart_exception(
            f"node '{node.name or node.output[0]}' ({node.op_type} of {inputs}): {error}".strip()
        ) from None
    return {value.name: value.type for value in typed.graph.value_info}
