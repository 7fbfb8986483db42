"""A bit-accurate, cycle-counting simulator of the Graphcore IPU. docs/python.md is the manual."""

from ipusim import poplar
from ipusim._compare import Comparison, TensorComparison, compare
from ipusim._compiler import compile
from ipusim._core import __version__
from ipusim._device import Device, Finding, Result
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
from ipusim._sweep.run import sweep
from ipusim._sweep.table import SweepResult
from ipusim._target import TargetLike, resolve_target, target_presets
from ipusim._tensors import TensorType

__all__ = [
    "AnchorReturn",
    "Comparison",
    "Device",
    "Error",
    "Fault",
    "Finding",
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
    "SweepResult",
    "TargetLike",
    "TensorComparison",
    "TensorType",
    "Training",
    "__version__",
    "compare",
    "compile",
    "infer_types",
    "load",
    "model_inputs",
    "poplar",
    "resolve_target",
    "supported_ops",
    "sweep",
    "target_presets",
]
