"""PopTorch's API on simulated IPUs. docs/poptorch.md is the manual."""

from poptorch import optim, poptorch_core
from poptorch.blocks import BeginBlock, Block, BlockFunction, removeBlocks
from poptorch.control_flow import cond, for_loop
from poptorch.dataloader import DataLoader
from poptorch.devices import ipuHardwareIsAvailable, ipuHardwareVersion
from poptorch.enums import (
    AutoStage,
    ConnectionType,
    DataLoaderMode,
    MatMulSerializationMode,
    MultiConvPlanType,
    OutputMode,
    OverlapMode,
    ReductionType,
    SyncPattern,
)
from poptorch.errors import Error, RecoverableError, UnrecoverableError
from poptorch.executor import PoplarExecutor, inferenceModel, trainingModel
from poptorch.logs import setLogLevel
from poptorch.markers import (
    identity_loss,
    ipu_print_tensor,
    isRunningOnIpu,
    nop,
    recomputationCheckpoint,
    set_available_memory,
    set_overlap_for_input,
    set_overlap_for_output,
)
from poptorch.multiconv import MultiConv
from poptorch.name_scopes import NameScope
from poptorch.options import Options
from poptorch.serialized_matmul import serializedMatMul
from poptorch.strategies import PipelinedExecution, ShardedExecution, Stage

__version__ = "3.4.0"
"""The release of PopTorch whose behaviour this follows."""

__all__ = [
    "AutoStage",
    "BeginBlock",
    "Block",
    "BlockFunction",
    "ConnectionType",
    "DataLoader",
    "DataLoaderMode",
    "Error",
    "MatMulSerializationMode",
    "MultiConv",
    "MultiConvPlanType",
    "NameScope",
    "Options",
    "OutputMode",
    "OverlapMode",
    "PipelinedExecution",
    "PoplarExecutor",
    "RecoverableError",
    "ReductionType",
    "ShardedExecution",
    "Stage",
    "SyncPattern",
    "UnrecoverableError",
    "cond",
    "for_loop",
    "identity_loss",
    "inferenceModel",
    "ipuHardwareIsAvailable",
    "ipuHardwareVersion",
    "ipu_print_tensor",
    "isRunningOnIpu",
    "nop",
    "optim",
    "poptorch_core",
    "recomputationCheckpoint",
    "removeBlocks",
    "serializedMatMul",
    "setLogLevel",
    "set_available_memory",
    "set_overlap_for_input",
    "set_overlap_for_output",
    "trainingModel",
]
