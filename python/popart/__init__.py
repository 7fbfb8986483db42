"""PopART's Python interface, on a simulated IPU. docs/popart.md is the manual."""

from popart.builder import Builder
from popart.dataflow import (
    AnchorReturnType,
    DataFlow,
    reservedAccl1Prefix,
    reservedAccl2Prefix,
    reservedAcclPrefix,
    reservedAccumPrefix,
    reservedGradientPrefix,
)
from popart.devices import DeviceInfo, DeviceManager
from popart.enums import (
    AdamMode,
    AnchorReturnTypeId,
    DeviceConnectionType,
    DeviceSelectionCriterion,
    DeviceType,
    ExchangeStrategy,
    PatternsLevel,
    RecomputationType,
    RecomputeType,
    ReductionType,
    ScatterReduction,
    SyncPattern,
    SyntheticDataMode,
    TileSet,
    VirtualGraphMode,
    WeightDecayMode,
)
from popart.errors import (
    OutOfMemoryException,
    popart_exception,
    popart_internal_exception,
    popart_runtime_error,
    poplar_exception,
    poplibs_exception,
)
from popart.graph import DEFAULT_OPSETS
from popart.logs import getLogger
from popart.optimizers import SGD, Adam, ConstSGD, Optimizer, OptimizerValue
from popart.options import SessionOptions
from popart.patterns import Patterns
from popart.session import InferenceSession, Session, TrainingSession
from popart.stepio import PyStepIO, PyWeightsIO
from popart.tensor_info import DataType, InputSettings, InputShapeInfo, TensorInfo

#: The release of PopART whose interface this is.
__version__ = "3.4.0"

defaultAiOnnxOpset = DEFAULT_OPSETS["ai.onnx"]
defaultAiGraphcoreOpset = DEFAULT_OPSETS["ai.graphcore"]

__all__ = [
    "SGD",
    "Adam",
    "AdamMode",
    "AnchorReturnType",
    "AnchorReturnTypeId",
    "Builder",
    "ConstSGD",
    "DataFlow",
    "DataType",
    "DeviceConnectionType",
    "DeviceInfo",
    "DeviceManager",
    "DeviceSelectionCriterion",
    "DeviceType",
    "ExchangeStrategy",
    "InferenceSession",
    "InputSettings",
    "InputShapeInfo",
    "Optimizer",
    "OptimizerValue",
    "OutOfMemoryException",
    "Patterns",
    "PatternsLevel",
    "PyStepIO",
    "PyWeightsIO",
    "RecomputationType",
    "RecomputeType",
    "ReductionType",
    "ScatterReduction",
    "Session",
    "SessionOptions",
    "SyncPattern",
    "SyntheticDataMode",
    "TensorInfo",
    "TileSet",
    "TrainingSession",
    "VirtualGraphMode",
    "WeightDecayMode",
    "defaultAiGraphcoreOpset",
    "defaultAiOnnxOpset",
    "getLogger",
    "popart_exception",
    "popart_internal_exception",
    "popart_runtime_error",
    "poplar_exception",
    "poplibs_exception",
    "reservedAccl1Prefix",
    "reservedAccl2Prefix",
    "reservedAcclPrefix",
    "reservedAccumPrefix",
    "reservedGradientPrefix",
]
