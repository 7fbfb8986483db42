"""The enumerations that options and markers take."""

from enum import Enum, IntEnum


class OutputMode(IntEnum):
    Final = 0
    EveryN = 1
    All = 2
    Sum = 3
    Default = 4


class ReductionType(IntEnum):
    Sum = 0
    Mean = 1
    NoReduction = 2


class AutoStage(IntEnum):
    SameAsIpu = 0
    AutoIncrement = 1


class ConnectionType(IntEnum):
    Always = 0
    OnDemand = 1
    Never = 2


class SyncPattern(IntEnum):
    Full = 0
    SinglePipeline = 1
    ReplicaAndLadder = 2


class DataLoaderMode(IntEnum):
    Sync = 0
    Async = 1
    AsyncRebatched = 2


class MultiConvPlanType(IntEnum):
    Parallel = 0
    Serial = 1


class MatMulSerializationMode(Enum):
    InputChannels = "input_channels"
    ReducingDim = "reducing_dim"
    OutputChannels = "output_channels"
    Disabled = "none"


class OverlapMode(Enum):
    NoOverlap = "no_overlap"
    OverlapAccumulationLoop = "overlap_accumulation_loop"
    OverlapDeviceIterationLoop = "overlap_device_iteration_loop"
