"""ipusim as an `onnx.backend` backend: `ipusim.backend.prepare(model).run(inputs)`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import helper
from onnx.backend import base

from ipusim._compiler import compile
from ipusim._device import Device
from ipusim._errors import Error
from ipusim._inputs import split_inputs
from ipusim._model import ModelLike, model_inputs, parse
from ipusim._names import GRAPHCORE_DOMAIN

Inputs = Mapping[str, ArrayLike] | Sequence[ArrayLike] | NDArray[Any]

# ONNX has no name for an IPU, and the simulator runs on the CPU.
_DEVICES = ("CPU", "IPU")


class BackendRep(base.BackendRep):
    """A model that compiles when it runs, and again if shapes or values that fix them change."""

    def __init__(self, model: ModelLike, **settings: Any) -> None:
        self._model = model
        self._declared = model_inputs(model)
        self._settings = settings
        self._compiled_for: object = None
        self._device: Device | None = None

    def run(self, inputs: Inputs = (), **kwargs: Any) -> tuple[Any, ...]:
        """The outputs, by position or by name. Keywords go to `Device.run`."""
        arrays, constants = split_inputs(self._declared, self._named(inputs))
        outputs = self._device_for(arrays, constants).run(arrays, **kwargs).outputs
        return base.namedtupledict("Outputs", list(outputs))(*outputs.values())

    def _named(self, inputs: Inputs) -> dict[str, NDArray[Any]]:
        if isinstance(inputs, Mapping):
            return {name: np.asarray(value) for name, value in inputs.items()}
        values = [inputs] if isinstance(inputs, np.ndarray | np.generic) else list(inputs)
        if len(values) != len(self._declared):
            raise Error(f"the model takes {list(self._declared)}, but got {len(values)} inputs")
        return dict(zip(self._declared, map(np.asarray, values), strict=True))

    def _device_for(
        self, arrays: dict[str, NDArray[Any]], constants: dict[str, NDArray[Any]]
    ) -> Device:
        shapes = {name: array.shape for name, array in arrays.items()}
        key = (shapes, {name: (x.dtype, x.shape, x.tobytes()) for name, x in constants.items()})
        if self._device is None or key != self._compiled_for:
            settings = {"input_shapes": shapes, "constants": constants, **self._settings}
            self._device = Device(compile(self._model, **settings))
            self._compiled_for = key
        return self._device


class Backend(base.Backend):
    """Keywords go to `ipusim.compile`: target, tiles, precision, dims and options."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.removesuffix(":0") in _DEVICES

    @classmethod
    def is_compatible(cls, model: ModelLike, device: str = "CPU", **kwargs: Any) -> bool:
        """Whether all its ops, opsets and input types are supported."""
        try:
            parsed = parse(model)
            parsed.refuse_custom_ops()
            parsed.inputs()
        except Error:
            return False
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: ModelLike, device: str = "CPU", **kwargs: Any) -> BackendRep:
        if not cls.supports_device(device):
            raise Error(f"the device {device!r} is not supported: use one of {_DEVICES}")
        return BackendRep(model, **kwargs)

    @classmethod
    def run_model(
        cls, model: ModelLike, inputs: Inputs, device: str = "CPU", **kwargs: Any
    ) -> tuple[Any, ...]:
        return cls.prepare(model, device, **kwargs).run(inputs)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Inputs,
        device: str = "CPU",
        outputs_info: object = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """`opset_version` is by default the newest. Output types are always inferred."""
        names = [name for name in node.input if name]
        if not isinstance(inputs, Mapping):
            if len(inputs) != len(names):
                raise Error(f"the node takes {names}, but got {len(inputs)} inputs")
            inputs = dict(zip(names, inputs, strict=True))
        declared = [_declare(name, np.asarray(value)) for name, value in inputs.items()]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        newest = 1 if node.domain == GRAPHCORE_DOMAIN else onnx.defs.onnx_opset_version()
        opset = helper.make_opsetid(node.domain, kwargs.pop("opset_version", newest))
        graph = helper.make_graph([node], "node", declared, outputs)
        return cls.run_model(
            helper.make_model(graph, opset_imports=[opset]), inputs, device, **kwargs
        )


def _declare(name: str, array: NDArray[Any]) -> onnx.ValueInfoProto:
    element_type = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, element_type, array.shape)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
