"""`SessionOptions`. Each one takes effect, is refused by name, or cannot change a run."""

import os
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, get_origin

import numpy as np

from popart.enums import RecomputationType, ReductionType, SyntheticDataMode, VirtualGraphMode
from popart.errors import popart_exception, require

_ONLY_AT_DEFAULT = (
    "enableDistributedReplicatedGraphs",
    "enableFloatingPointChecks",
    "enableNonStableSoftmax",
    "enableSupportedDataTypeCasting",
    "syntheticDataMode",
    "numIOTiles",
    "compileEngine",
)
# What else an option of each type accepts.
_ALIKE: dict[Any, Any] = {bool: Integral | np.bool_, int: Integral, float: Real, str: os.PathLike}


@dataclass(slots=True)
class SessionOptions:
    enableGradientAccumulation: bool = False
    accumulationFactor: int = 1
    accumulationAndReplicationReductionType: ReductionType = ReductionType.Sum
    enableReplicatedGraphs: bool = False
    replicatedGraphCount: int = 1
    enablePipelining: bool = False
    enableStochasticRounding: bool = False
    virtualGraphMode: VirtualGraphMode = VirtualGraphMode.Off
    autoRecomputation: RecomputationType = RecomputationType.NoRecompute
    constantWeights: bool = True
    instrumentWithHardwareCycleCounter: bool = False
    partialsTypeMatMuls: str = ""
    convolutionOptions: dict[str, str] = field(default_factory=dict)
    matmulOptions: dict[str, str] = field(default_factory=dict)
    engineOptions: dict[str, str] = field(default_factory=dict)
    reportOptions: dict[str, str] = field(default_factory=dict)

    # These are refused with any other value.
    enableDistributedReplicatedGraphs: bool = False
    enableFloatingPointChecks: bool = False
    enableNonStableSoftmax: bool = False
    enableSupportedDataTypeCasting: bool = True
    syntheticDataMode: SyntheticDataMode = SyntheticDataMode.Off
    numIOTiles: int = 0
    compileEngine: bool = True

    # These steer parts of PopART that have no counterpart here, so they are only stored.
    aliasZeroCopy: bool = False
    cachePath: str = "session_cache"
    disableGradAccumulationTensorStreams: bool = False
    enableEngineCaching: bool = False
    enableExplicitMainLoops: bool = False
    enableFullyConnectedPass: bool = True
    enableOutlining: bool = True
    enableOutliningCopyCostPruning: bool = True
    enablePrefetchDatastreams: bool = True
    explicitRecomputation: bool = False
    exportPoplarComputationGraph: bool = False
    exportPoplarVertexGraph: bool = False
    groupHostSync: bool = False
    logDir: str = ""
    opxAliasChecking: bool = False
    opxModifyChecking: bool = False
    outlineThreshold: float = 1.0
    rearrangeAnchorsOnHost: bool = True
    rearrangeStreamsOnHost: bool = False
    separateCallOpPdfs: bool = True
    swapLimitScheduler: int = 10**9
    timeLimitScheduler: float = 1e9
    useHostCopyOps: bool = False


def check_options(options: SessionOptions, training: bool) -> None:
    for option in fields(options):
        value = getattr(options, option.name)
        kind: Any = get_origin(option.type) or option.type
        if not isinstance(value, _ALIKE.get(kind, ())):
            require(option.name, value, kind)
        if option.name in _ONLY_AT_DEFAULT and value != option.default:
            raise _refusal(option.name, value, option.default)
    if options.virtualGraphMode == VirtualGraphMode.ExecutionPhases:
        raise _refusal("virtualGraphMode", options.virtualGraphMode, VirtualGraphMode.Off)
    reduction = options.accumulationAndReplicationReductionType
    if reduction not in (ReductionType.Sum, ReductionType.Mean):
        raise _refusal("accumulationAndReplicationReductionType", reduction, ReductionType.Sum)

    factor = options.accumulationFactor
    if factor < 1:
        raise popart_exception(f"accumulationFactor is {factor}, but must be 1, 2, 3, ...")
    if factor > 1 and not options.enableGradientAccumulation:
        raise popart_exception(
            f"enableGradientAccumulation is false, but accumulationFactor is {factor}"
        )
    if factor > 1 and not training:
        raise popart_exception("Gradient Accumulation only available when training.")
    if options.replicatedGraphCount != 1 and not options.enableReplicatedGraphs:
        raise popart_exception(
            "enableReplicatedGraphs is false, but replicatedGraphCount is "
            f"{options.replicatedGraphCount}"
        )
    if options.enablePipelining and options.virtualGraphMode == VirtualGraphMode.Off:
        raise popart_exception(
            "Pipelining requires the 'virtualGraphMode' session option to not be "
            "VirtualGraphMode::Off."
        )


def _refusal(name: str, value: Any, instead: Any) -> popart_exception:
    return popart_exception(
        f"SessionOption '{name}' = {getattr(value, 'name', value)} is not supported. "
        f"Use {getattr(instead, 'name', instead)}"
    )
