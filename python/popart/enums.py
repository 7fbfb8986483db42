"""PopART's enumerations. Like its own, they convert to `int`."""

from enum import IntEnum


class AdamMode(IntEnum):
    Adam = 0
    AdamNoBias = 1
    AdaMax = 2
    Lamb = 3
    LambNoBias = 4


class AnchorReturnTypeId(IntEnum):
    Final = 0
    EveryN = 1
    All = 2
    Sum = 3


class DeviceConnectionType(IntEnum):
    Always = 0
    OnDemand = 1
    Never = 2


class DeviceSelectionCriterion(IntEnum):
    First = 0
    Random = 1


class DeviceType(IntEnum):
    IpuModel = 0
    Cpu = 1
    Ipu = 2
    OfflineIpu = 3
    Sim = 4


class PatternsLevel(IntEnum):
    NoPatterns = 0
    Minimal = 1
    Default = 2
    All = 3


class RecomputationType(IntEnum):
    NoRecompute = 0
    Standard = 1
    NormOnly = 2
    Pipeline = 3
    RecomputeAll = 4


class RecomputeType(IntEnum):
    Undefined = 0
    Checkpoint = 1
    Recompute = 2
    Recomputed = 3


class ReductionType(IntEnum):
    Sum = 0
    Mean = 1
    NoReduction = 2


class ScatterReduction(IntEnum):
    Sum = 0
    Max = 1
    Min = 2
    Mul = 3
    NoReduction = 4


class SyncPattern(IntEnum):
    Full = 0
    SinglePipeline = 1
    ReplicaAndLadder = 2


class SyntheticDataMode(IntEnum):
    Off = 0
    Zeros = 1
    RandomNormal = 2
    RandomUniform = 3


class TileSet(IntEnum):
    Compute = 0
    IO = 1


class ExchangeStrategy(IntEnum):
    JustInTime = 0
    OverlapInnerLoop = 1
    OverlapLoops = 2
    OverlapStep = 3


class VirtualGraphMode(IntEnum):
    Off = 0
    Manual = 1
    Auto = 2
    ExecutionPhases = 3


class WeightDecayMode(IntEnum):
    Decay = 0
    L2Regularization = 1
