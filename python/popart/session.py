"""Sessions: a model, compiled for a device and run a step at a time."""

import copy
import difflib
import os
import warnings

import numpy as np

import ipusim
from ipusim._hints import without_hints
from ipusim._names import without_prefix
from ipusim._step import ReturnKind
from popart import placement, prepare, printing
from popart.dataflow import DataFlow, reservedGradientPrefix
from popart.devices import DeviceInfo
from popart.enums import AnchorReturnTypeId
from popart.errors import popart_exception, popart_runtime_error, require, translated
from popart.model_files import ModelSource, load_model, mark_as_checkpoint, save_model
from popart.optimizers import Optimizer
from popart.options import SessionOptions, check_options
from popart.patterns import Patterns
from popart.stepio import PyStepIO, PyWeightsIO, Reader, check_destination, device_dtype, fill
from popart.tensor_info import Array, InputShapeInfo, TensorInfo
from popart.training import (
    check_hyperparameters,
    describe_training,
    is_optimizer_state,
    variable_updates,
)
from popart.weights import HostWeights, initializers

_RETURN_KINDS: dict[AnchorReturnTypeId, ReturnKind] = {
    AnchorReturnTypeId.All: "all",
    AnchorReturnTypeId.Final: "final",
    AnchorReturnTypeId.Sum: "sum",
    AnchorReturnTypeId.EveryN: "every_n",
}


class Session:
    """What inference and training share."""

    def __init__(
        self,
        source: ModelSource,
        flow: DataFlow,
        device: DeviceInfo,
        shapes: InputShapeInfo | None,
        patterns: Patterns | None,
        options: SessionOptions | None,
        objective: tuple[str, Optimizer] | None,
    ) -> None:
        self._options = copy.deepcopy(options or SessionOptions())
        require("dataFlow", flow, DataFlow)
        require("deviceInfo", device, DeviceInfo)
        require("inputShapeInfo", shapes or InputShapeInfo(), InputShapeInfo)
        require("patterns", patterns or Patterns(), Patterns)
        require("userOptions", self._options, SessionOptions)
        check_options(self._options, training=objective is not None)
        self.dataFlow = flow
        self.accumulationFactor = int(self._options.accumulationFactor)
        self.replicationFactor = int(self._options.replicatedGraphCount)
        self._device_info = device
        self._training = objective and describe_training(*objective, self._options)

        model = load_model(source)
        self._model = prepare.with_options(model, self._options)
        self._prints = printing.replace_prints(self._model, objective is not None)
        placement.check(self._model, self._options, flow, device, objective is not None)
        infos = shapes.infos if shapes else {}
        self._input_shapes = {id: info.shape() for id, info in infos.items()}
        self._types = self._infer_types()
        # A bool has no gradient to print.
        self._prints = {id: title for id, title in self._prints.items() if id in self._types}
        self._weights = HostWeights(model)
        self._reader = Reader()
        self._device: ipusim.Device | None = None
        self._last_run: ipusim.Result | None = None
        self._weights_sent = False

    def getInfo(self, id: str) -> TensorInfo:
        """The type of a tensor in one micro-batch."""
        if not self.hasInfo(id):
            raise popart_exception(f"No tensor with id '{id}' in the session's model")
        return TensorInfo(device_dtype(self._types[id].dtype), self._types[id].shape)

    def hasInfo(self, id: str) -> bool:
        return isinstance(id, str) and id in self._types

    def initAnchorArrays(self) -> dict[str, Array]:
        types = {id: self._anchor_type(id) for id in self.dataFlow.anchors()}
        return {id: np.zeros(type.shape, type.dtype) for id, type in types.items()}

    def prepareDevice(self, loadEngine: bool = True) -> None:
        """Compiles the model and loads it."""
        if self._device:
            return
        anchors = self.dataFlow.anchors() + list(self._prints)
        if not anchors and not self._training:
            raise popart_exception(
                "An inference session with no anchors computes nothing. Name the tensors to "
                "return in its DataFlow"
            )
        wanted = anchors + [without_prefix(id) for id in anchors]
        model = prepare.pruned(
            self._model, wanted + ([self._training.loss] if self._training else [])
        )
        inputs = {value.name for value in model.graph.input}
        with translated():
            program = ipusim.compile(
                model,
                self._device_info.target,
                self._device_info.tilesPerIPU,
                placement.ipus_used(self._options, self._device_info),
                options=without_hints(self._options.convolutionOptions),
                input_shapes={id: s for id, s in self._input_shapes.items() if id in inputs},
                anchors=anchors,
                step=self._step(),
                stochastic_rounding=bool(self._options.enableStochasticRounding),
                engine_options=self._options.engineOptions,
            )
            device = ipusim.Device(program, engine_options=self._options.engineOptions)
            self._weights.adopt_optimizer_state(device)
        self._device = device
        self._device_info.attach()

    def run(self, stepio: PyStepIO, debugName: str = "") -> None:
        """One step. Every array is checked first, so a refused call changes nothing."""
        require("stepio", stepio, PyStepIO)
        device = self._prepared("run")
        if self._training and len(self._weights) and not self._weights_sent:
            raise popart_runtime_error(
                "Must call weightsFromHost before run as the model has initializers and the "
                "session has been created in training mode"
            )
        inputs = {}
        for id, type in device.program.inputs.items():
            if id not in stepio.inputs:
                raise popart_runtime_error(f"No tensor {id} provided in PyStepIO's inputs")
            inputs[id] = self._reader.read(id, "input", stepio.inputs[id], type)
        for id in self.dataFlow.anchors():
            if id not in stepio.outputs:
                raise popart_runtime_error(f"No tensor {id} provided in PyStepIO's anchors")
            check_destination(id, "output", stepio.outputs[id], self._anchor_type(id))
        for id in stepio.inputs:
            if id in self._weights:
                warnings.warn(
                    f"The weight {id} is ignored among the inputs. Set it with writeWeights",
                    stacklevel=2,
                )
        with translated(popart_runtime_error):
            self._last_run = result = device.run(inputs)
        for id in self.dataFlow.anchors():
            fill(stepio.outputs[id], result.outputs[id])
        count = self.dataFlow.batchesPerStep() * self.accumulationFactor * self.replicationFactor
        printing.print_step(
            self._prints,
            {id: result.outputs[id].reshape(count, *self._types[id].shape) for id in self._prints},
        )

    def weightsFromHost(self) -> None:
        with translated(popart_runtime_error):
            self._weights.to_device(self._prepared("weightsFromHost"))
        self._weights_sent = True

    def weightsToHost(self) -> None:
        device = self._prepared("weightsToHost")
        # Until then, the host's copy is the newer one.
        if self._weights_sent:
            with translated(popart_runtime_error):
                self._weights.from_device(device)

    def readWeights(self, weightsIo: PyWeightsIO) -> None:
        """Reads the host's copy, which `weightsToHost` refreshes."""
        require("weightsIo", weightsIo, PyWeightsIO)
        self._weights.read_into(weightsIo.weights)

    def writeWeights(self, weightsIo: PyWeightsIO) -> None:
        """Writes the host's copy, which `weightsFromHost` sends."""
        require("weightsIo", weightsIo, PyWeightsIO)
        self._require_variable_weights("writeWeights")
        self._weights.write(weightsIo.weights)

    def resetHostWeights(
        self,
        modelProtoOrFilename: ModelSource,
        ignoreWeightsInModelWithoutCorrespondingHostWeight: bool = False,
    ) -> None:
        self._require_variable_weights("resetHostWeights")
        values = initializers(load_model(modelProtoOrFilename))
        # A checkpoint from training also suits a session that has no optimizer.
        for id in [id for id in values if id not in self._weights]:
            is_unused_state = is_optimizer_state(id) and not self._training
            if ignoreWeightsInModelWithoutCorrespondingHostWeight or is_unused_state:
                del values[id]
        self._weights.write(values)

    def modelToHost(self, filename: str | os.PathLike[str]) -> None:
        """Saves the model with the device's weights and optimizer state."""
        if self._device:
            self.weightsToHost()
        model = self._weights.as_model()
        mark_as_checkpoint(model)
        save_model(model, filename)

    def setRandomSeed(self, seedValue: int) -> None:
        device = self._prepared("setRandomSeed")
        with translated(popart_runtime_error):
            device.set_random_seed(seedValue)

    def getCycleCount(self, id: str = "") -> int:
        """The cycles of the last run, host transfers included."""
        if self._last_run is None:
            raise popart_runtime_error("Must call run before getCycleCount.")
        if not self._options.instrumentWithHardwareCycleCounter:
            raise popart_runtime_error(
                "SessionOption 'instrumentWithHardwareCycleCounter' must be set to true in order "
                "to measure cycle count"
            )
        if id:
            raise popart_runtime_error(f"There is no cycle counter '{id}'. Call getCycleCount()")
        return self._last_run.cycles

    def getSummaryReport(self, resetProfile: bool = True) -> str:
        """The program's memory, then the last run's totals and steps."""
        program = self._prepared("getSummaryReport").program
        if self._last_run is None:
            return program.memory_summary + "\n"
        labels = {"compute": "OnTileExecute", "exchange": "DoExchange", "host": "StreamCopy"}
        lines = [self._last_run.summary.rstrip(), "", "Execution:"]
        for step in self._last_run.profile["steps"]:
            lines.append(f"  {labels[step['kind']]}: {step['name']}")
            lines.append(f"    Cycles: {step['cycles']:,} on {step['tiles']:,} tiles")
        return "\n".join(lines) + "\n"

    def getReport(self) -> None:
        raise popart_exception(
            "getReport is not supported, as it needs Graphcore's pva library. Use "
            "getSummaryReport, or the engine option autoReport.directory for a JSON profile"
        )

    def _step(self) -> ipusim.Step:
        arts = {id: self.dataFlow.art(id) for id in self.dataFlow.anchors()}
        return ipusim.Step(
            self.dataFlow.batchesPerStep(),
            {
                id: ipusim.AnchorReturn(_RETURN_KINDS[art.id()], art.rp())
                for id, art in arts.items()
            },
            constant_weights=bool(self._options.constantWeights),
            training=self._training,
            pipelining=bool(self._options.enablePipelining),
            replicas=self.replicationFactor,
        )

    def _infer_types(self) -> dict[str, ipusim.TensorType]:
        def infer(step: ipusim.Step | None) -> dict[str, ipusim.TensorType]:
            with translated():
                return ipusim.infer_types(
                    self._model,
                    input_shapes=self._input_shapes,
                    options=without_hints(self._options.convolutionOptions),
                    step=step,
                )

        types = infer(None)
        if self._training:
            loss = self._training.loss
            if loss not in types:
                raise popart_exception(f"Could not find loss tensor '{loss}' in main graph tensors")
            if any(size != 1 for size in types[loss].shape):
                raise popart_exception(f"Loss tensor, '{loss}', must be a scalar tensor")
            gradients = {
                reservedGradientPrefix() + id: type
                for id, type in types.items()
                if type.dtype != bool
            }
            types = gradients | infer(ipusim.Step(training=self._training))
        for id in self.dataFlow.anchors():
            if id not in types:
                nearest = ", ".join(difflib.get_close_matches(id, types, n=10, cutoff=0))
                raise popart_exception(
                    f"Anchor tensor `{id}' not in Ir Tensors. The nearest ids are: {nearest}"
                )
        return types

    def _anchor_type(self, id: str) -> ipusim.TensorType:
        art, type = self.dataFlow.art(id), self._types[id]
        leading = []
        if art.id() in (AnchorReturnTypeId.All, AnchorReturnTypeId.EveryN):
            leading = [self.dataFlow.batchesPerStep() // art.rp(), self.accumulationFactor]
        leading.append(self.replicationFactor)
        shape = (*(size for size in leading if size != 1), *type.shape)
        return ipusim.TensorType(device_dtype(type.dtype), shape)

    def _prepared(self, call: str) -> ipusim.Device:
        if self._device is None:
            raise popart_runtime_error(f"Must call prepareDevice before {call}")
        return self._device

    def _require_variable_weights(self, call: str) -> None:
        if self._options.constantWeights and not self._training:
            raise popart_runtime_error(f"Cannot call {call} when constantWeights is set")


class InferenceSession(Session):
    def __init__(
        self,
        fnModel: ModelSource,
        dataFlow: DataFlow,
        deviceInfo: DeviceInfo,
        inputShapeInfo: InputShapeInfo | None = None,
        patterns: Patterns | None = None,
        userOptions: SessionOptions | None = None,
        name: str = "inference",
    ) -> None:
        super().__init__(fnModel, dataFlow, deviceInfo, inputShapeInfo, patterns, userOptions, None)


class TrainingSession(Session):
    def __init__(
        self,
        fnModel: ModelSource,
        dataFlow: DataFlow,
        loss: str,
        optimizer: Optimizer,
        deviceInfo: DeviceInfo,
        inputShapeInfo: InputShapeInfo | None = None,
        patterns: Patterns | None = None,
        userOptions: SessionOptions | None = None,
        name: str = "training",
    ) -> None:
        require("loss", loss, str)
        objective = (loss, optimizer)
        super().__init__(
            fnModel, dataFlow, deviceInfo, inputShapeInfo, patterns, userOptions, objective
        )

    def updateOptimizerFromHost(self, optimizer: Optimizer) -> None:
        """Changes the hyper-parameters that are not constant. The optimizer's state stays."""
        device = self._prepared("updateOptimizerFromHost")
        assert self._training
        wanted = describe_training(self._training.loss, optimizer, self._options)
        updates = variable_updates(self._training, wanted)
        check_hyperparameters(wanted)
        for variable, value in updates.items():
            # The rule may have no use for it, as Adam has none for max_weight_norm.
            if variable in device.program.variables:
                device.write_variable(variable, np.float32(value))
