"""`Builder`: writes an ONNX model an op at a time."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ipusim._names import GRAPHCORE_DOMAIN
from popart.checks import check_inputs, check_output_count
from popart.enums import RecomputeType
from popart.errors import popart_exception
from popart.graph import DEFAULT_OPSETS, Graph
from popart.graphcore_opset import GraphcoreOpset
from popart.hints import Hints
from popart.model_files import ModelSource, load_model, save_model
from popart.onnx_opset import MOST_OUTPUTS, OnnxOpset
from popart.protos import ONNX_DOMAIN, make_attribute, make_tensor
from popart.tensor_info import DataType, InputSettings, TensorInfo
from popart.tensor_types import Tensor, tensor_of, tensor_of_initializer

_VERSIONS = {ONNX_DOMAIN: range(6, 12), GRAPHCORE_DOMAIN: range(1, 2)}
_TRAINABLE_TYPES = (DataType.FLOAT, DataType.FLOAT16, DataType.DOUBLE)


class _NumberedOnnxOpset:
    """`builder.aiOnnxOpset9`, which fixes the version unless it is fixed already."""

    def __init__(self, version: int) -> None:
        self._version = version

    def __get__(self, builder: "Builder | None", owner: type) -> OnnxOpset:
        if builder is None:
            raise AttributeError("An opset belongs to an instance of Builder")
        fixed = builder._graph.opsets.setdefault(ONNX_DOMAIN, self._version)
        if fixed != self._version:
            raise RuntimeError(
                f"Invalid opset 'aiOnnxOpset{self._version}' selected. "
                f"Opset for domain ai.onnx already defined as {fixed}"
            )
        return builder.aiOnnx


class Builder(Hints):
    aiOnnxOpset6 = _NumberedOnnxOpset(6)
    aiOnnxOpset7 = _NumberedOnnxOpset(7)
    aiOnnxOpset8 = _NumberedOnnxOpset(8)
    aiOnnxOpset9 = _NumberedOnnxOpset(9)
    aiOnnxOpset10 = _NumberedOnnxOpset(10)
    aiOnnxOpset11 = _NumberedOnnxOpset(11)

    def __init__(
        self,
        modelProtoOrFilename: ModelSource | None = None,
        opsets: Mapping[str, int] | None = None,
    ) -> None:
        self._graph = Graph()
        if modelProtoOrFilename is not None:
            self._graph.adopt(load_model(modelProtoOrFilename))
        for domain, version in (opsets or {}).items():
            self._fix_opset(domain, version)

    @property
    def aiOnnx(self) -> OnnxOpset:
        version = self._graph.opsets.setdefault(ONNX_DOMAIN, DEFAULT_OPSETS[ONNX_DOMAIN])
        return OnnxOpset(self._graph, version)

    @property
    def aiGraphcore(self) -> GraphcoreOpset:
        return GraphcoreOpset(self._graph)

    aiGraphcoreOpset1 = aiGraphcore

    def addInputTensor(self, *args: Any, **kwargs: Any) -> str:
        """Takes `(tensorInfo)` or `(dataType, shape)`, then `[settings]`, then `[debugContext]`."""
        rest = list(args)
        if "tensorInfo" in kwargs:
            info = kwargs.pop("tensorInfo")
        elif rest and isinstance(rest[0], TensorInfo):
            info = rest.pop(0)
        else:
            dtype = rest.pop(0) if rest else kwargs.pop("dataType", "")
            info = TensorInfo(dtype, rest.pop(0) if rest else kwargs.pop("shape", None))
        if rest and isinstance(rest[0], InputSettings):
            kwargs["settings"] = rest.pop(0)
        return self._add_input(info, *rest, **kwargs)

    def addUntypedInputTensor(self, debugContext: str = "") -> str:
        id = self._graph.free_id(debugContext or "input")
        return self._graph.add_input(id, Tensor(doubt=f"the input '{id}' is untyped"))

    def addInitializedInputTensor(self, initVal: Any, debugContext: str = "") -> str:
        """A weight. The array is copied."""
        id = self._graph.free_id(debugContext or "init_input")
        try:
            initializer = make_tensor(initVal, id)
        except (popart_exception, ValueError) as error:
            raise popart_exception(f"The value of '{id}': {error}") from None
        self._graph.proto.initializer.append(initializer)
        return self._graph.add_input(id, tensor_of_initializer(initializer))

    def addInputTensorFromParentGraph(self, tensorId: str) -> None:
        if self._graph.parent is None:
            raise popart_exception(f"Cannot take '{tensorId}' from a parent graph: there is none")
        self._graph.add_input(tensorId, self._graph.parent.tensor(tensorId))

    def addOutputTensor(self, outputName: str) -> None:
        self._graph.proto.output.append(self._graph.tensor(outputName).value_info(outputName))

    def createSubgraphBuilder(self) -> "Builder":
        child = Builder()
        child._graph = Graph(self._graph)
        return child

    def setGraphName(self, name: str) -> None:
        self._graph.proto.name = name

    @contextmanager
    def nameScope(self, name: str) -> Iterator[None]:
        self._graph.name_scopes.append(str(name))
        try:
            yield
        finally:
            self._graph.name_scopes.pop()

    def getNameScope(self, name: str = "") -> str:
        return self._graph.scoped(name)

    def reshape_const(
        self, aiOnnx: OnnxOpset, args: Sequence[str], shape: Sequence[int], debugContext: str = ""
    ) -> str:
        check_inputs(self._graph, "Reshape", args, 1, 1)
        target = aiOnnx.constant(np.array(shape, np.int64))
        return str(aiOnnx.reshape([*args, target], debugContext))

    def checkpointOutput(self, nodeOutputNames: Sequence[str]) -> list[str]:
        """The same tensors under new ids, which `autoRecomputation` keeps."""
        with self.recomputeOutput(RecomputeType.Checkpoint):
            return [self.aiGraphcore.nop([id]) for id in nodeOutputNames]

    def customOp(
        self,
        opName: str,
        opVersion: int,
        domain: str,
        inputs: Sequence[str],
        attributes: Mapping[str, Any],
        numOutputs: int = 1,
        name: str = "",
    ) -> list[str]:
        """A node of any type. A session accepts it if the compiler knows that type."""
        domain = domain or ONNX_DOMAIN
        check_inputs(self._graph, opName, inputs, 0, len(inputs))
        check_output_count(opName, numOutputs, 1, MOST_OUTPUTS)
        self._graph.opsets.setdefault(domain, DEFAULT_OPSETS.get(domain, opVersion))
        protos = [make_attribute(key, value) for key, value in attributes.items()]
        return self._graph.add_node(domain, opName, inputs, protos, numOutputs, name)

    def getTensorShape(self, id: str) -> list[int]:
        tensor = self._graph.tensor(id)
        if tensor.info is None:
            raise popart_exception(f"The shape of '{id}' is not known: {tensor.doubt}")
        return tensor.info.shape()

    def getTensorDataType(self, id: str) -> DataType:
        tensor = self._graph.tensor(id)
        if not tensor.type.tensor_type.elem_type:
            raise popart_exception(f"The data type of '{id}' is not known: {tensor.doubt}")
        return TensorInfo(tensor.type.tensor_type.elem_type, []).dataType()

    def getTensorDtypeString(self, id: str) -> str:
        return TensorInfo(self.getTensorDataType(id), []).data_type_lcase()

    def getInputTensorIds(self) -> list[str]:
        """Weights are inputs too."""
        return [value.name for value in self._graph.proto.input]

    def getOutputTensorIds(self) -> list[str]:
        return [value.name for value in self._graph.proto.output]

    def getValueTensorIds(self) -> list[str]:
        """The results of nodes, apart from the graph's outputs."""
        outputs = set(self.getOutputTensorIds())
        return [id for id in self._graph.producers if id not in outputs]

    def getTrainableTensorIds(self) -> list[str]:
        weights = self._graph.proto.initializer
        return [weight.name for weight in weights if weight.data_type in _TRAINABLE_TYPES]

    def isInitializer(self, id: str) -> bool:
        return any(weight.name == id for weight in self._graph.proto.initializer)

    def getModelProto(self) -> bytes:
        return bytes(self._graph.finished_model().SerializeToString())

    def saveModelProto(self, filename: str | os.PathLike[str]) -> None:
        save_model(self._graph.finished_model(), filename)

    def _add_input(
        self, info: TensorInfo, debugContext: str = "", settings: InputSettings | None = None
    ) -> str:
        id = self._graph.free_id(debugContext or "input")
        if settings not in (None, InputSettings()):
            raise popart_exception(
                f"The InputSettings of '{id}' are not supported: inputs go to the compute tiles, "
                "just in time"
            )
        return self._graph.add_input(id, tensor_of(info))

    def _fix_opset(self, domain: str, version: int) -> None:
        fixed = self._graph.opsets.get(domain)
        if fixed not in (None, version):
            raise RuntimeError(
                f"Invalid opset '{version}' selected. "
                f"Opset for domain {domain} already defined as {fixed}"
            )
        versions = _VERSIONS.get(domain)
        if fixed is None and versions and version not in versions:
            raise popart_exception(
                f"Unsupported opset {version} for domain {domain}: "
                f"a Builder writes {versions[0]} to {versions[-1]}"
            )
        self._graph.opsets[domain] = version
