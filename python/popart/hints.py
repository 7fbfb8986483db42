"""The part of `Builder` that reads and writes the attributes of nodes."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from numbers import Real
from typing import Any, overload

from onnx import AttributeProto, NodeProto

from ipusim._names import (
    AVAILABLE_MEMORY,
    CONV_DITHERING,
    EXECUTION_PHASE,
    IPU_NUMBER,
    PARTIALS_TYPE,
    PIPELINE_STAGE,
    RECOMPUTE,
)
from popart.enums import RecomputeType
from popart.errors import popart_exception
from popart.graph import Graph
from popart.protos import find_attribute, make_attribute

#: A node's only output, or all of its outputs.
Outputs = str | Iterable[str]


def _remove(node: NodeProto, name: str) -> None:
    if old := find_attribute(node, name):
        node.attribute.remove(old)


def _set(node: NodeProto, name: str, value: Any, kind: Any) -> None:
    attribute = make_attribute(name, value, kind)
    _remove(node, name)
    node.attribute.append(attribute)


class Hints:
    _graph: Graph

    def setAvailableMemoryProportion(
        self, nodeOutputName: Outputs, availableMemoryProportion: float
    ) -> None:
        node = self._graph.node(nodeOutputName)
        if (
            not isinstance(availableMemoryProportion, Real)
            or not 0 < availableMemoryProportion <= 1
        ):
            raise popart_exception("availableMemoryProportion must be in (0,1]")
        _set(node, AVAILABLE_MEMORY, availableMemoryProportion, AttributeProto.FLOAT)

    def setPartialsType(self, nodeOutputName: Outputs, partialsType: str) -> None:
        node = self._graph.node(nodeOutputName)
        if node.op_type not in ("Conv", "MatMul"):
            raise popart_exception(
                "Builder::setPartialsType should only be called on operators: Conv, MatMul; "
                f"but was given: {node.op_type}"
            )
        if str(partialsType).lower() not in ("half", "float"):
            raise popart_exception(
                f"The partials type of '{node.output[0]}' must be half or float, "
                f"not {partialsType!r}"
            )
        _set(node, PARTIALS_TYPE, partialsType, AttributeProto.STRING)

    def getPartialsType(self, nodeOutputName: Outputs) -> str:
        if not self.nodeHasAttribute(PARTIALS_TYPE, nodeOutputName):
            return "FLOAT"
        return self.getStringNodeAttribute(PARTIALS_TYPE, nodeOutputName)

    def setEnableConvDithering(self, nodeOutputName: Outputs, enableConvDithering: int) -> None:
        node = self._graph.node(nodeOutputName)
        if enableConvDithering not in (0, 1):
            raise popart_exception("enableConvDithering must be a bool value")
        if node.op_type != "Conv":
            raise popart_exception(
                "Builder::setEnableConvDithering should only be called on convolutions but was "
                f"given: {node.op_type}"
            )
        _set(node, CONV_DITHERING, int(enableConvDithering), AttributeProto.INT)

    def recomputeOutputInBackwardPass(
        self, nodeOutputName: Outputs, value: RecomputeType = RecomputeType.Recompute
    ) -> None:
        _set(self._graph.node(nodeOutputName), RECOMPUTE, value, AttributeProto.INT)

    def getRecomputeOutputInBackwardPass(self, nodeOutputName: Outputs) -> bool:
        attribute = find_attribute(self._graph.node(nodeOutputName), RECOMPUTE)
        return attribute is not None and attribute.i == RecomputeType.Recompute

    def recomputeOutput(
        self, value: RecomputeType = RecomputeType.Recompute
    ) -> AbstractContextManager[None]:
        return self._hinting(RECOMPUTE, value)

    @overload
    def virtualGraph(self, nodeOutputNames: int) -> AbstractContextManager[None]: ...
    @overload
    def virtualGraph(self, nodeOutputNames: Outputs, value: int = 0) -> None: ...
    def virtualGraph(self, nodeOutputNames: Any = None, value: int = 0) -> Any:
        """Places a node on an IPU. `with builder.virtualGraph(n):` places all the new ones."""
        return self._place(IPU_NUMBER, nodeOutputNames, value)

    @overload
    def pipelineStage(self, nodeOutputNames: int) -> AbstractContextManager[None]: ...
    @overload
    def pipelineStage(self, nodeOutputNames: Outputs, value: int = 0) -> None: ...
    def pipelineStage(self, nodeOutputNames: Any = None, value: int = 0) -> Any:
        return self._place(PIPELINE_STAGE, nodeOutputNames, value)

    @overload
    def executionPhase(self, nodeOutputNames: int) -> AbstractContextManager[None]: ...
    @overload
    def executionPhase(self, nodeOutputNames: Outputs, value: int = 0) -> None: ...
    def executionPhase(self, nodeOutputNames: Any = None, value: int = 0) -> Any:
        return self._place(EXECUTION_PHASE, nodeOutputNames, value)

    def getVirtualGraph(self, nodeOutputNames: Outputs | None = None) -> int:
        """That of a node, or else that of the enclosing `with`."""
        return self._placement(IPU_NUMBER, nodeOutputNames)

    def getPipelineStage(self, nodeOutputNames: Outputs | None = None) -> int:
        return self._placement(PIPELINE_STAGE, nodeOutputNames)

    def getExecutionPhase(self, nodeOutputNames: Outputs | None = None) -> int:
        return self._placement(EXECUTION_PHASE, nodeOutputNames)

    def hasVirtualGraph(self) -> bool:
        return IPU_NUMBER in self._graph.scoped_hints

    def hasPipelineStage(self) -> bool:
        return PIPELINE_STAGE in self._graph.scoped_hints

    def hasExecutionPhase(self) -> bool:
        return EXECUTION_PHASE in self._graph.scoped_hints

    def addNodeAttribute(
        self, attributeName: str, attributeValue: Any, nodeOutputNames: Outputs
    ) -> None:
        if self.nodeHasAttribute(attributeName, nodeOutputNames):
            raise popart_exception(f"Node already has attribute {attributeName}.")
        _set(self._graph.node(nodeOutputNames), attributeName, attributeValue, None)

    def nodeHasAttribute(self, attributeName: str, nodeOutputNames: Outputs) -> bool:
        return attributeName in self.getAllNodeAttributeNames(nodeOutputNames)

    def removeNodeAttribute(self, attributeName: str, nodeOutputNames: Outputs) -> None:
        if not self.nodeHasAttribute(attributeName, nodeOutputNames):
            raise popart_exception(f"Cannot remove attribute {attributeName} as it does not exist.")
        _remove(self._graph.node(nodeOutputNames), attributeName)

    def getAllNodeAttributeNames(self, nodeOutputNames: Outputs) -> list[str]:
        return [attribute.name for attribute in self._graph.node(nodeOutputNames).attribute]

    def getInt64NodeAttribute(self, attributeName: str, nodeOutputNames: Outputs) -> int:
        return self._read(attributeName, nodeOutputNames, "INT").i

    def getInt64VectorNodeAttribute(
        self, attributeName: str, nodeOutputNames: Outputs
    ) -> list[int]:
        return list(self._read(attributeName, nodeOutputNames, "INTS").ints)

    def getFloatNodeAttribute(self, attributeName: str, nodeOutputNames: Outputs) -> float:
        return self._read(attributeName, nodeOutputNames, "FLOAT").f

    def getFloatVectorNodeAttribute(
        self, attributeName: str, nodeOutputNames: Outputs
    ) -> list[float]:
        return list(self._read(attributeName, nodeOutputNames, "FLOATS").floats)

    def getStringNodeAttribute(self, attributeName: str, nodeOutputNames: Outputs) -> str:
        return self._read(attributeName, nodeOutputNames, "STRING").s.decode()

    def getStringVectorNodeAttribute(
        self, attributeName: str, nodeOutputNames: Outputs
    ) -> list[str]:
        return [s.decode() for s in self._read(attributeName, nodeOutputNames, "STRINGS").strings]

    def _read(self, name: str, outputs: Outputs, kind: str) -> AttributeProto:
        node = self._graph.node(outputs)
        attribute = find_attribute(node, name)
        if attribute is None:
            raise popart_exception(f"Node '{node.output[0]}' does not have an attribute {name}.")
        if (found := AttributeProto.AttributeType.Name(attribute.type)) != kind:
            raise popart_exception(
                f"The attribute {name} of '{node.output[0]}' is {found}, not {kind}."
            )
        return attribute

    def _place(self, name: str, target: Any, value: int) -> AbstractContextManager[None] | None:
        if not isinstance(target, Iterable):
            return self._hinting(name, value if target is None else target)
        _set(self._graph.node(target), name, value, AttributeProto.INT)
        return None

    def _placement(self, name: str, outputs: Outputs | None) -> int:
        if outputs is not None:
            return self.getInt64NodeAttribute(name, outputs)
        if name not in self._graph.scoped_hints:
            raise popart_exception(f"The attribute {name} is not set in the current scope")
        return self._graph.scoped_hints[name]

    @contextmanager
    def _hinting(self, name: str, value: int) -> Iterator[None]:
        outer = self._graph.scoped_hints
        self._graph.scoped_hints = outer | {name: make_attribute(name, value, AttributeProto.INT).i}
        try:
            yield
        finally:
            self._graph.scoped_hints = outer
