"""A bit-accurate, cycle-counting simulator of the Graphcore IPU. docs/python.md is the manual."""

from ipusim._compiler import compile
from ipusim._core import __version__
from ipusim._device import Device, Result
from ipusim._errors import Error, Fault, InternalError, OutOfMemoryError
from ipusim._model import ModelInput, ModelLike, infer_types, model_inputs, supported_ops
from ipusim._program import Program, load
from ipusim._step import (
    AnchorReturn,
    Hyperparameter,
    Optimizer,
    ParameterGroup,
    Recomputation,
    Step,
    Training,
)
from ipusim._target import TargetLike, resolve_target, target_presets
from ipusim._tensors import TensorType

__all__ = [
    "AnchorReturn",
    "Device",
    "Error",
    "Fault",
    "Hyperparameter",
    "InternalError",
    "ModelInput",
    "ModelLike",
    "Optimizer",
    "OutOfMemoryError",
    "ParameterGroup",
    "Program",
    "Recomputation",
    "Result",
    "Step",
    "TargetLike",
    "TensorType",
    "Training",
    "__version__",
    "compile",
    "infer_types",
    "load",
    "model_inputs",
    "resolve_target",
    "supported_ops",
    "target_presets",
]
