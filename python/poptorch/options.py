"""`Options`. Each one takes effect, is refused by name, or is logged as ignored."""

import copy
import operator
import os
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import torch

from ipusim._target import IPU_VERSIONS
from poptorch.enums import ConnectionType, OutputMode, ReductionType
from poptorch.errors import Error
from poptorch.logs import log_ignored
from poptorch.strategies import PipelinedExecution

# What `_Popart.set` takes: these, ...
_POPART_OPTIONS: dict[str, tuple[type, str]] = {
    "autoRecomputation": (Integral, "a popart.RecomputationType"),
    "convolutionOptions": (Mapping, "a dict"),
    "engineOptions": (Mapping, "a dict"),
    "partialsTypeMatMuls": (str, "'half' or 'float'"),
}
# ... these if they are 0 or False, ...
_POPART_ONLY_OFF = ("enableFloatingPointChecks", "numIOTiles")
# ... and these, which steer parts of PopART that have no counterpart here.
_POPART_IGNORED = (
    "cachePath",
    "defaultBufferingDepth",
    "defaultPrefetchBufferingDepth",
    "disableGradAccumulationTensorStreams",
    "enableEngineCaching",
    "enableOutlining",
    "enablePrefetchDatastreams",
    "outlineThreshold",
    "rearrangeAnchorsOnHost",
    "subgraphCopyingStrategy",
    "swapLimitScheduler",
    "timeLimitScheduler",
)


class Anchor(NamedTuple):
    long_name: str
    mode: OutputMode
    period: int


def _count(name: str, value: Any) -> int:
    if not hasattr(value, "__index__") or value < 1:
        raise Error(f"{name} must be a whole number of at least 1, not {value!r}")
    return operator.index(value)


def _period(mode: OutputMode, period: int | None) -> int:
    if not isinstance(mode, OutputMode):
        raise Error(f"The output mode must be a poptorch.OutputMode, not {mode!r}")
    return _count("output_return_period", period) if mode == OutputMode.EveryN else 1


def partials_type(dtype: torch.dtype) -> str:
    if dtype not in (torch.half, torch.float):
        raise Error(f"The partials type must be torch.half or torch.float, not {dtype}")
    return "half" if dtype == torch.half else "float"


def _ignored(name: str) -> Callable[..., Any]:
    def setter(self: Any, *args: object, **kwargs: object) -> Any:
        log_ignored(f"The option {name}")
        return self

    return setter


def _only(name: str, allowed: object) -> Callable[..., Any]:
    def setter(self: Any, value: object = True) -> Any:
        if value != allowed:
            raise Error(f"The option {name}({value!r}) is not supported. Use {allowed!r}")
        return self

    return setter


class _Group:
    _frozen = False

    def __setattr__(self, name: str, value: object) -> None:
        if self._frozen:
            raise AttributeError("Can't modify frozen Options")
        super().__setattr__(name, value)

    def _freeze(self, frozen: bool = True) -> None:
        vars(self)["_frozen"] = frozen
        for group in vars(self).values():
            if isinstance(group, _Group):
                group._freeze(frozen)


class _Training(_Group):
    def __init__(self) -> None:
        self.gradient_accumulation = 1
        self.accumulation_and_replication_reduction_type = ReductionType.Mean
        self.convolution_dithering = False

    def gradientAccumulation(self, gradient_accumulation: int) -> Self:
        self.gradient_accumulation = _count("gradientAccumulation", gradient_accumulation)
        return self

    def accumulationAndReplicationReductionType(self, reduction_type: ReductionType) -> Self:
        if reduction_type not in (ReductionType.Mean, ReductionType.Sum):
            raise Error(
                "accumulationAndReplicationReductionType must be poptorch.ReductionType.Mean or "
                f"Sum, not {reduction_type!r}"
            )
        self.accumulation_and_replication_reduction_type = reduction_type
        return self

    def setConvolutionDithering(self, enabled: bool) -> Self:
        self.convolution_dithering = bool(enabled)
        return self

    setAutomaticLossScaling = _only("setAutomaticLossScaling", False)


class _Precision(_Group):
    def __init__(self) -> None:
        self.partials_type: str | None = None
        self.stochastic_rounding = False

    def setPartialsType(self, dtype: torch.dtype) -> Self:
        self.partials_type = partials_type(dtype)
        return self

    def enableStochasticRounding(self, enabled: bool) -> Self:
        self.stochastic_rounding = bool(enabled)
        return self

    enableFloatingPointExceptions = _only("enableFloatingPointExceptions", False)


class _Popart(_Group):
    def __init__(self) -> None:
        self.options: dict[str, Any] = {}

    def set(self, key: str, value: Any) -> Self:
        if key in _POPART_IGNORED:
            log_ignored(f"The PopART option {key}")
        elif key in _POPART_OPTIONS:
            kind, wanted = _POPART_OPTIONS[key]
            if not isinstance(value, kind):
                raise Error(f"The PopART option {key} must be {wanted}, not {value!r}")
        elif key not in _POPART_ONLY_OFF or value:
            raise Error(
                f"The PopART option {key} = {value!r} is not supported. Those that take effect "
                f"are {', '.join(_POPART_OPTIONS)}"
            )
        self.options = {**self.options, key: value}
        return self

    setPatterns = _ignored("setPatterns")


class _Distributed(_Group):
    """One process drives all the IPUs."""

    numProcesses = 1
    processId = 0

    def disable(self) -> Self:
        return self

    def configureProcessId(self, process_id: int, num_processes: int) -> Self:
        if (process_id, num_processes) != (0, 1):
            raise Error("configureProcessId is not supported. Use replicationFactor in one process")
        return self


class Options(_Group):
    """Setters return the object, so they chain. A model or a DataLoader freezes its options."""

    def __init__(self) -> None:
        self.Training = _Training()
        self.Precision = _Precision()
        self.Distributed = _Distributed()
        self._Popart = _Popart()
        self.device_iterations = 1
        self.replication_factor = 1
        self.output_mode = OutputMode.Default
        self.output_return_period = 1
        self.execution_strategy = PipelinedExecution()
        self.available_memory_proportion: dict[int, float] = {}
        self.random_seed: int | None = None
        self.use_model = False
        self.auto_round_num_ipus = False
        self.log_cycle_count = False
        self.profile_dir: str | None = None
        self.anchored_tensors: dict[str, Anchor] = {}
        self.connection_type = ConnectionType.Always
        self.ipu_version: int | None = None

    def deviceIterations(self, device_iterations: int) -> Self:
        self.device_iterations = _count("deviceIterations", device_iterations)
        return self

    def replicationFactor(self, replication_factor: int) -> Self:
        self.replication_factor = _count("replicationFactor", replication_factor)
        return self

    def outputMode(self, output_mode: OutputMode, output_return_period: int | None = None) -> Self:
        self.output_return_period = _period(output_mode, output_return_period)
        self.output_mode = output_mode
        return self

    def setExecutionStrategy(self, strategy: PipelinedExecution) -> Self:
        if not isinstance(strategy, PipelinedExecution):
            raise Error(
                "The execution strategy must be a poptorch.PipelinedExecution or a "
                f"poptorch.ShardedExecution, not {type(strategy).__name__}"
            )
        self.execution_strategy = strategy
        return self

    def setAvailableMemoryProportion(
        self, available_memory_proportion: Mapping[str, float]
    ) -> Self:
        proportions = {}
        for key, proportion in available_memory_proportion.items():
            is_proportion = isinstance(proportion, Real) and 0 <= proportion <= 1
            if not (str(key).startswith("IPU") and key[3:].isdecimal() and is_proportion):
                raise Error(
                    "setAvailableMemoryProportion takes proportions from 0 to 1, as in "
                    f"{{'IPU0': 0.3}}, not {{{key!r}: {proportion!r}}}"
                )
            proportions[int(key[3:])] = float(proportion)
        self.available_memory_proportion = proportions
        return self

    def randomSeed(self, random_seed: int) -> Self:
        """Seeds the tiles' generators, and PyTorch's."""
        self.random_seed = operator.index(random_seed)
        torch.manual_seed(random_seed)
        return self

    def useIpuModel(self, use_model: bool) -> Self:
        """Either way, the device is a simulated IPU."""
        self.use_model = bool(use_model)
        return self

    def autoRoundNumIPUs(self, auto_round_num_ipus: bool = True) -> Self:
        self.auto_round_num_ipus = bool(auto_round_num_ipus)
        return self

    def logCycleCount(self, log_cycle_count: bool) -> Self:
        self.log_cycle_count = bool(log_cycle_count)
        return self

    def enableProfiling(self, profile_dir: str | os.PathLike[str] | None = None) -> Self:
        self.profile_dir = os.fspath(profile_dir or ".")
        return self

    def anchorTensor(
        self,
        short_name: str,
        long_name: str,
        output_mode: OutputMode = OutputMode.Default,
        output_return_period: int = 1,
    ) -> Self:
        anchor = Anchor(long_name, output_mode, _period(output_mode, output_return_period))
        self.anchored_tensors = {**self.anchored_tensors, short_name: anchor}
        return self

    def connectionType(self, connection_type: ConnectionType) -> Self:
        self.connection_type = ConnectionType(connection_type)
        return self

    def useOfflineIpuTarget(self, ipu_version: int = 2) -> Self:
        """Models then compile, but do not run."""
        if f"ipu{ipu_version}" not in IPU_VERSIONS:
            raise Error(f"ipu_version is {ipu_version!r}, but must be 1, 2 or 21")
        self.ipu_version = ipu_version
        return self.connectionType(ConnectionType.Never)

    def clone(self) -> Self:
        """A copy that is not frozen."""
        return copy.deepcopy(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        other = type(self).__new__(type(self))
        vars(other).update(copy.deepcopy(vars(self), memo))
        other._freeze(False)
        return other

    @property
    def _micro_batches(self) -> int:
        """In each call of a model."""
        factor = self.Training.gradient_accumulation
        return self.device_iterations * self.replication_factor * factor

    enableExecutableCaching = _ignored("enableExecutableCaching")
    logDir = _ignored("logDir")
    modelName = _ignored("modelName")
    showCompilationProgressBar = _ignored("showCompilationProgressBar")
    syncPattern = _ignored("syncPattern")
    useIpuId = _ignored("useIpuId")
    enableSyntheticData = _only("enableSyntheticData", False)
    enableStableNorm = _ignored("enableStableNorm")
