"""Optimizers: a rule's name and its hyper-parameters. The compiler holds the rules."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from popart.enums import AdamMode, WeightDecayMode
from popart.errors import popart_exception, require
from popart.tensor_info import DataType


@dataclass(frozen=True)
class OptimizerValue:
    value: float
    #: A constant is compiled in, and cannot be updated.
    constant: bool = True

    def val(self) -> float:
        return self.value

    def isConst(self) -> bool:
        return self.constant


@dataclass(frozen=True)
class OptimizerValueMap:
    """One hyper-parameter, for every weight."""

    default: OptimizerValue
    specifics: Mapping[str, OptimizerValue]

    def getDefault(self) -> OptimizerValue:
        return self.default

    def get(self, id: str) -> OptimizerValue:
        return self.specifics.get(id, self.default)


Values = Mapping[str, tuple[float, bool] | OptimizerValue | float]


def _read(values: Values, names: Mapping[str, str]) -> dict[str, OptimizerValue]:
    """`names` maps each key that is allowed to the name to store it under."""
    require("An optimizer's table of values", values, Mapping)
    read = {}
    for key, given in values.items():
        if key not in names:
            raise popart_exception(
                f"Invalid optimizer key '{key}'. The keys are: {', '.join(names)}"
            )
        try:
            if not isinstance(given, OptimizerValue):
                value, constant = given if isinstance(given, Sequence) else (given, True)
                given = OptimizerValue(float(value), bool(constant))
        except (TypeError, ValueError):
            raise popart_exception(f"'{key}' must be (value, isConst), not {given!r}") from None
        if not math.isfinite(given.value) or given.value < 0:
            raise popart_exception(f"'{key}' is {given.value}, but must be finite and at least 0")
        if given.value == 0 and key.endswith("Scaling"):
            raise popart_exception(f"'{key}' must be greater than zero")
        read[names[key]] = given
    return read


def _default_key(name: str) -> str:
    if name in ("lossScaling", "nesterov"):
        return name
    return f"default{name[0].upper()}{name[1:]}"


class Optimizer:
    _DEFAULTS: ClassVar[dict[str, float]]

    def __init__(self, values: Values | None, unsupported: Mapping[str, Any]) -> None:
        for name, value in unsupported.items():
            harmless = value == DataType.FLOAT if name.lower().endswith("type") else not value
            if not harmless:
                raise popart_exception(f"The optimizer's option {name}={value!r} is not supported")
        self.defaults = {name: OptimizerValue(value) for name, value in self._DEFAULTS.items()}
        self.defaults |= _read(values or {}, {_default_key(name): name for name in self._DEFAULTS})
        #: By weight, the hyper-parameters that differ from the defaults.
        self.specifics: dict[str, dict[str, OptimizerValue]] = {}

    def insertSpecific(self, id: str, values: Values) -> None:
        if id in self.specifics:
            raise popart_exception(f"Attempt to insert specific values for '{id}' a second time")
        names = {name: name for name in self._DEFAULTS if name != "lossScaling"}
        self.specifics[id] = _read(values, names)

    def hasSpecific(self, id: str) -> bool:
        return id in self.specifics

    def getLossScalingVal(self) -> float:
        return self.defaults["lossScaling"].value

    def learningRates(self) -> OptimizerValueMap:
        return self._map("learningRate")

    def weightDecays(self) -> OptimizerValueMap:
        return self._map("weightDecay")

    def _map(self, name: str) -> OptimizerValueMap:
        specifics = {id: own[name] for id, own in self.specifics.items() if name in own}
        return OptimizerValueMap(self.defaults[name], specifics)


class SGD(Optimizer):
    _DEFAULTS: ClassVar = {
        "learningRate": 0.1,
        "weightDecay": 0,
        "momentum": 0,
        "dampening": 0,
        "velocityScaling": 1,
        "lossScaling": 1,
        "nesterov": 0,
    }

    def __init__(
        self, params: Values | None = None, clip_norm_settings: Sequence[Any] = (), **options: Any
    ) -> None:
        super().__init__(params, {"clip_norm_settings": clip_norm_settings, **options})

    def momentums(self) -> OptimizerValueMap:
        return self._map("momentum")

    def dampenings(self) -> OptimizerValueMap:
        return self._map("dampening")

    def velocityScalings(self) -> OptimizerValueMap:
        return self._map("velocityScaling")


class ConstSGD(SGD):
    def __init__(
        self,
        learning_rate: float,
        weight_decay: float = 0,
        loss_scaling: float = 1,
        clip_norm_settings: Sequence[Any] = (),
    ) -> None:
        values = {
            "defaultLearningRate": learning_rate,
            "defaultWeightDecay": weight_decay,
            "lossScaling": loss_scaling,
        }
        super().__init__(values, clip_norm_settings)


class Adam(Optimizer):
    _DEFAULTS: ClassVar = {
        "learningRate": 0.1,
        "weightDecay": 0,
        "beta1": 0.9,
        "beta2": 0.999,
        "eps": 1e-6,
        "maxWeightNorm": 10,
        "lossScaling": 1,
    }

    def __init__(
        self,
        values: Values | None = None,
        mode: AdamMode = AdamMode.Adam,
        weight_decay_mode: WeightDecayMode = WeightDecayMode.Decay,
        **options: Any,
    ) -> None:
        super().__init__(values, options)
        require("mode", mode, AdamMode)
        require("weight_decay_mode", weight_decay_mode, WeightDecayMode)
        self.mode = mode
        self.weight_decay_mode = weight_decay_mode

    def beta1s(self) -> OptimizerValueMap:
        return self._map("beta1")

    def beta2s(self) -> OptimizerValueMap:
        return self._map("beta2")

    def epss(self) -> OptimizerValueMap:
        return self._map("eps")

    def maxWeightNorms(self) -> OptimizerValueMap:
        return self._map("maxWeightNorm")
