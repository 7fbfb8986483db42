"""An ONNX graph under construction: its nodes, its tensors and their names."""

from collections import ChainMap
from collections.abc import Iterable, Sequence

import onnx
from onnx import AttributeProto, GraphProto, ModelProto, NodeProto

from ipusim._graphs import nested_nodes, operands
from ipusim._names import GRAPHCORE_DOMAIN
from popart.errors import popart_exception
from popart.protos import ONNX_DOMAIN, make_attribute, remove_if
from popart.tensor_types import Tensor, infer_outputs, tensor_of_initializer

DEFAULT_OPSETS = {ONNX_DOMAIN: 10, GRAPHCORE_DOMAIN: 1}


class Names:
    """Hands out ids that are unique across a graph and all its subgraphs."""

    def __init__(self) -> None:
        self.taken: set[str] = set()
        self._clashes: dict[str, int] = {}

    def next_free(self, wanted: str) -> str:
        count = self._clashes.get(wanted, 0)
        while (name := f"{wanted}/{count}" if count else wanted) in self.taken:
            count += 1
        self._clashes[wanted] = count
        return name


class Graph:
    def __init__(self, parent: "Graph | None" = None) -> None:
        self.parent = parent
        self.model = ModelProto(producer_name="popart")
        self.model.graph.name = "BuilderGraph"
        self.names: Names = parent.names if parent else Names()
        #: Only the versions that have been fixed so far.
        self.opsets: dict[str, int] = parent.opsets if parent else {}
        self.tensors: ChainMap[str, Tensor] = parent.tensors.new_child() if parent else ChainMap()
        self.producers: dict[str, NodeProto] = {}
        self.name_scopes: list[str] = []
        #: Hints that each new node gets.
        self.scoped_hints: dict[str, int] = {}

    @property
    def proto(self) -> GraphProto:
        return self.model.graph

    def adopt(self, model: ModelProto) -> None:
        """Continues from a loaded model. What is wrong in it is left for a session to report."""
        self.model = model
        self.opsets.update({op.domain or ONNX_DOMAIN: op.version for op in model.opset_import})
        for value in self.proto.input:
            self._define(value.name, Tensor(value.type))
        for initializer in self.proto.initializer:
            self._define(initializer.name, tensor_of_initializer(initializer))
        for node in self.proto.node:
            try:
                outputs = self._infer(node)
            except popart_exception as error:
                outputs = [Tensor(doubt=str(error)) for _ in node.output]
            self._define_outputs(node, outputs)
        self.names.taken.update(
            name for node in nested_nodes(self.proto.node) for name in node.output
        )

    def finished_model(self) -> ModelProto:
        model = ModelProto()
        model.CopyFrom(self.model)
        opsets = DEFAULT_OPSETS | self.opsets
        del model.opset_import[:]
        for domain, version in opsets.items():
            model.opset_import.add(domain="" if domain == ONNX_DOMAIN else domain, version=version)
        model.ir_version = model.ir_version or (3 if opsets[ONNX_DOMAIN] <= 8 else 4)
        return model

    def scoped(self, name: str) -> str:
        if not isinstance(name, str):
            raise popart_exception(f"A name or debugContext is a string, not {name!r}")
        return "/".join([*self.name_scopes, name])

    def tensor(self, id: str) -> Tensor:
        if not isinstance(id, str) or id not in self.tensors:
            valid = ", ".join(self.tensors)
            raise popart_exception(f"Unknown tensor '{id}' (valid tensors are {valid}).")
        return self.tensors[id]

    def free_id(self, wanted: str) -> str:
        return self.names.next_free(self.scoped(wanted))

    def add_input(self, id: str, tensor: Tensor) -> str:
        self.proto.input.append(tensor.value_info(id))
        self._define(id, tensor)
        return id

    def add_node(
        self,
        domain: str,
        op_type: str,
        inputs: Sequence[str],
        attributes: Iterable[AttributeProto],
        num_outputs: int,
        name: str,
    ) -> list[str]:
        """Returns the ids of the outputs. A node that is refused leaves no trace."""
        ids = [self.free_id(f"{op_type}:{index}") for index in range(num_outputs)]
        node = onnx.helper.make_node(op_type, inputs, ids, self.scoped(name) if name else None)
        if domain != ONNX_DOMAIN:
            node.domain = domain
        node.attribute.extend(attributes)
        node.attribute.extend(make_attribute(*hint) for hint in self.scoped_hints.items())
        outputs = self._infer(node)
        self.proto.node.append(node)
        self._define_outputs(self.proto.node[-1], outputs)
        for id, tensor in zip(ids, outputs, strict=True):
            if tensor.info:
                self.proto.value_info.append(tensor.value_info(id))
        return ids

    def node(self, ids: str | Iterable[str]) -> NodeProto:
        """The node whose outputs are exactly these."""
        wanted = {ids} if isinstance(ids, str) else set(ids)
        node = self.producers.get(min(wanted, default=""))
        if node is None or set(node.output) - {""} != wanted:
            raise popart_exception(
                f"Could not find a node with outputs {', '.join(sorted(wanted))}. "
                "Must specify all outputs of a node"
            )
        return node

    def as_body(self, keep_outer_inputs: bool) -> GraphProto:
        """Only a call passes outer tensors as arguments. Other bodies just use them."""
        body = GraphProto()
        body.CopyFrom(self.proto)
        if self.parent and not keep_outer_inputs:
            outer = self.parent.tensors
            remove_if(body.input, lambda value: value.name in outer)
        return body

    def _infer(self, node: NodeProto) -> list[Tensor]:
        for name in operands(node):
            self.tensor(name)
        return infer_outputs(node, self.tensors, DEFAULT_OPSETS | self.opsets)

    def _define(self, id: str, tensor: Tensor) -> None:
        self.names.taken.add(id)
        self.tensors[id] = tensor

    def _define_outputs(self, node: NodeProto, outputs: list[Tensor]) -> None:
        for id, tensor in zip(node.output, outputs, strict=True):
            if id:
                self._define(id, tensor)
                self.producers[id] = node
