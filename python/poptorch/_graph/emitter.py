"""Collects ONNX nodes, each with its name, its place and the user's line."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import ArrayLike
from onnx import AttributeProto, GraphProto, NodeProto

from ipusim._graphs import add_defaults
from ipusim._names import GRAPHCORE_DOMAIN
from poptorch._graph.placement import Blocks, Place
from poptorch._graph.types import numpy_type, onnx_type
from poptorch._location import user_line

OPSET = 21


@dataclass(frozen=True)
class Value:
    """A named tensor of the graph, with PyTorch's idea of its type."""

    name: str
    dtype: torch.dtype
    shape: tuple[int, ...]

    @property
    def rank(self) -> int:
        return len(self.shape)


Operand = Value | str


@dataclass(frozen=True)
class Origin:
    line: str
    place: Place | None
    floats: bool
    """It is a view or a constant, so it needs no place."""


def name_of(operand: Operand | None) -> str:
    return operand.name if isinstance(operand, Value) else operand or ""


def set_attribute(node: NodeProto, name: str, value: Any) -> None:
    """Unless the node has it already."""
    kind = AttributeProto.INTS if isinstance(value, list | tuple) and not value else None
    add_defaults(node, [onnx.helper.make_attribute(name, value, attr_type=kind)])


class Emitter:
    def __init__(self, blocks: Blocks) -> None:
        self.nodes: list[NodeProto] = []
        """Of the graph or the subgraph in hand."""
        self.depth = 0
        self.origins: dict[str, Origin] = {}
        self.producers: dict[str, NodeProto] = {}
        self.siblings: dict[str, list[NodeProto]] = {}
        """For each product of a serializedMatMul, all of them."""
        self.joined: dict[str, list[NodeProto]] = {}
        """For each MultiConv, the nodes that it replaced, which still collect hints."""
        self.module_paths = [""]
        self.name_scopes: list[str] = []
        self._blocks = blocks
        self._floating = False
        self._uses: Counter[str] = Counter()

    def unique(self, wanted: str) -> str:
        name = wanted
        while self._uses[name]:
            name = f"{wanted}_{self._uses[wanted]}"
            self._uses[wanted] += 1
        self._uses[name] += 1
        return name

    def node(
        self, op_type: str, inputs: Sequence[Operand | None], outputs: int, **attributes: Any
    ) -> list[str]:
        """`op_type` may start with "gc." for Graphcore's domain. Attributes of None are dropped."""
        domain = GRAPHCORE_DOMAIN if op_type.startswith("gc.") else ""
        op_type = op_type.removeprefix("gc.")
        path = [*self.name_scopes, self.module_paths[-1], op_type]
        name = self.unique("/".join(filter(None, path)))
        names = [name_of(operand) for operand in inputs]
        while names and not names[-1]:
            names.pop()
        results = [f"{name}:{index}" for index in range(outputs)]
        node = onnx.helper.make_node(op_type, names, results, name, domain=domain)
        for key, value in attributes.items():
            if value is not None:
                set_attribute(node, key, value)
        floats = self._floating or op_type == "Constant"
        self.origins[name] = Origin(
            user_line(), None if floats else self._blocks.place_op(), floats
        )
        self.producers.update(dict.fromkeys(results, node))
        self.nodes.append(node)
        return results

    def op(self, op_type: str, *inputs: Operand | None, **attributes: Any) -> str:
        return self.node(op_type, inputs, 1, **attributes)[0]

    def constant(self, data: ArrayLike, dtype: torch.dtype) -> str:
        with np.errstate(over="ignore"):
            array = np.asarray(data).astype(numpy_type(dtype))
        return self.op("Constant", value=onnx.numpy_helper.from_array(array))

    def ints(self, numbers: ArrayLike) -> str:
        return self.constant(numbers, torch.int64)

    def full(self, shape: Sequence[int], number: float, dtype: torch.dtype) -> str:
        with self.floating():
            return self.expand(self.constant(number, dtype), shape)

    def cast(self, x: Value | float, dtype: torch.dtype) -> str:
        """Takes Python's numbers too."""
        if not isinstance(x, Value):
            return self.constant(x, dtype)
        return self.convert(x.name, x.dtype, dtype)

    def convert(self, x: str, source: torch.dtype, dtype: torch.dtype) -> str:
        wanted = onnx_type(dtype)
        return x if onnx_type(source) == wanted else self.op("Cast", x, to=wanted)

    def reshape(self, x: Operand, shape: Sequence[int]) -> str:
        if isinstance(x, Value) and x.shape == tuple(shape):
            return x.name
        return self.op("Reshape", x, self.ints(shape), allowzero=1)

    def expand(self, x: Operand, shape: Sequence[int]) -> str:
        if isinstance(x, Value) and x.shape == tuple(shape):
            return x.name
        return self.op("Expand", x, self.ints(shape))

    def transpose(self, x: Operand, order: Sequence[int]) -> str:
        is_identity = list(order) == sorted(order)
        return name_of(x) if is_identity else self.op("Transpose", x, perm=list(order))

    def slice(self, x: Operand, axis: int, start: int, end: int, step: int = 1) -> str:
        return self.op("Slice", x, *(self.ints([n]) for n in (start, end, axis, step)))

    @contextmanager
    def floating(self, floats: bool = True) -> Iterator[None]:
        """The nodes emitted meanwhile belong to no block."""
        before = self._floating
        self._floating |= floats
        try:
            yield
        finally:
            self._floating = before

    @contextmanager
    def subgraph(self, name: str) -> Iterator[GraphProto]:
        """The graph gets the nodes emitted meanwhile."""
        graph = GraphProto(name=self.unique(name))
        outer, self.nodes = self.nodes, []
        self.depth += 1
        try:
            yield graph
            graph.node.extend(self.nodes)
        finally:
            self.nodes = outer
            self.depth -= 1


def declared(value: Value) -> onnx.ValueInfoProto:
    return onnx.helper.make_tensor_value_info(value.name, onnx_type(value.dtype), value.shape)
