"""The host's copy of a session's weights and optimizer state."""

from collections.abc import Mapping
from typing import Any

from onnx import ModelProto, numpy_helper

import ipusim
from popart.errors import popart_runtime_error
from popart.protos import make_tensor
from popart.stepio import Reader, check_destination, fill
from popart.tensor_info import Array
from popart.training import is_optimizer_state


def initializers(model: ModelProto) -> dict[str, Array]:
    values = {}
    for tensor in model.graph.initializer:
        try:
            values[tensor.name] = numpy_helper.to_array(tensor)
        except (TypeError, ValueError, KeyError) as error:
            raise popart_runtime_error(f"Cannot read the weight '{tensor.name}': {error}") from None
    return values


class HostWeights:
    def __init__(self, model: ModelProto) -> None:
        self._model = model
        self._compiled = initializers(model)
        self._values = dict(self._compiled)
        self._reader = Reader()

    def __contains__(self, id: str) -> bool:
        return id in self._values

    def __len__(self) -> int:
        return len(self._values)

    def read_into(self, arrays: Mapping[str, Array]) -> None:
        for id, array in arrays.items():
            check_destination(id, "weight", array, self._type(id))
        for id, array in arrays.items():
            fill(array, self._values[id])

    def write(self, arrays: Mapping[str, Any]) -> None:
        """Takes all of them, or none."""
        self._values |= {
            id: self._reader.read(id, "weight", array, self._type(id)).copy()
            for id, array in arrays.items()
        }

    def adopt_optimizer_state(self, device: ipusim.Device) -> None:
        """What a saved model brought along resumes; the rest starts as the program has it."""
        for id in device.program.variables:
            if is_optimizer_state(id) and id not in self._values:
                self._values[id] = device.read_variable(id)

    def to_device(self, device: ipusim.Device) -> None:
        variables = device.program.variables
        for id, compiled in self._compiled.items():
            value = self._values[id]
            is_fixed = id not in variables and not is_optimizer_state(id)
            if is_fixed and value is not compiled and value.tobytes() != compiled.tobytes():
                raise popart_runtime_error(
                    f"The initializer '{id}' is compiled in as a constant, so it cannot change"
                )
        for id in variables:
            if id in self._values:
                device.write_variable(id, self._values[id])

    def from_device(self, device: ipusim.Device) -> None:
        for id in device.program.variables:
            if id in self._values:
                self._values[id] = device.read_variable(id).astype(self._values[id].dtype)

    def as_model(self) -> ModelProto:
        """The session's model with these values. Optimizer state becomes initializers too."""
        model = ModelProto()
        model.CopyFrom(self._model)
        del model.graph.initializer[:]
        model.graph.initializer.extend(make_tensor(value, id) for id, value in self._values.items())
        # Before IR version 4, every initializer had to be an input too.
        model.ir_version = max(model.ir_version, 4)
        return model

    def _type(self, id: str) -> ipusim.TensorType:
        if id not in self._values:
            known = ", ".join(self._values) or "none"
            raise popart_runtime_error(f"Tensor '{id}' is not a weight. The weights are: {known}")
        return ipusim.TensorType(self._values[id].dtype, self._values[id].shape)
