"""A PyTorch optimizer as the compiler's training options."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch

import ipusim
from ipusim._names import hyperparameter_variable
from ipusim._step import all_hyperparameters
from poptorch import optim
from poptorch.enums import ReductionType
from poptorch.errors import Error
from poptorch.options import Options

Weights = Mapping[str, torch.Tensor]
Group = dict[str, Any]

_KINDS: dict[type, ipusim.Optimizer] = {
    torch.optim.SGD: "torch_sgd",
    torch.optim.Adamax: "adamax",
    torch.optim.Adam: "adam",
    torch.optim.AdamW: "adam",
    torch.optim.RMSprop: "rmsprop",
    torch.optim.Adagrad: "adagrad",
    torch.optim.Adadelta: "adadelta",
    optim.LAMB: "lamb",
}
# A group's setting that selects another optimizer, if it has this value.
_VARIANTS: dict[tuple[str, str, bool], ipusim.Optimizer] = {
    ("adam", "bias_correction", False): "adam_no_bias",
    ("lamb", "bias_correction", False): "lamb_no_bias",
    ("rmsprop", "centered", True): "centered_rmsprop",
}
# Each family's settings that the compiler knows by the same name.
_SETTINGS = {
    "sgd": ("momentum", "dampening", "nesterov", "velocity_scaling"),
    "adam": ("eps",),
    "adamax": ("eps",),
    "lamb": ("eps", "max_weight_norm"),
    "rmsprop": ("eps", "alpha", "momentum"),
    "adagrad": ("eps", "lr_decay"),
    "adadelta": ("eps", "rho"),
}
# By the number of PopART's RecomputationType.
_RECOMPUTATIONS: tuple[ipusim.Recomputation, ...] = ("marked", "balanced", "norms", "stages", "all")


def check_optimizer(optimizer: object) -> ipusim.Optimizer:
    """Returns the compiler's name for it."""
    base = next((base for base in type(optimizer).__mro__ if base in _KINDS), None)
    if base is None or not isinstance(optimizer, torch.optim.Optimizer):
        known = ", ".join(kind.__name__ for kind in _KINDS)
        raise Error(f"Unsupported optimizer type {type(optimizer).__name__}. Use one of {known}")
    kind = _KINDS[base]
    for setting in ("amsgrad", "maximize"):
        if any(group.get(setting) for group in optimizer.param_groups):
            raise Error(f"The optimizer's setting {setting}=True is not supported")
    for (plain, setting, value), variant in _VARIANTS.items():
        if kind == plain and _common(optimizer, setting, not value) == value:
            return variant
    return kind


def _common(optimizer: torch.optim.Optimizer, setting: str, default: bool) -> bool:
    values = {bool(group.get(setting, default)) for group in optimizer.param_groups}
    if len(values) > 1:
        raise Error(f"The optimizer's {setting} must be the same in all parameter groups")
    return values.pop()


def family_of(kind: ipusim.Optimizer) -> str:
    return kind.removeprefix("torch_").removeprefix("centered_").removesuffix("_no_bias")


def _hyperparameters(values: Mapping[str, Any]) -> dict[str, ipusim.Hyperparameter]:
    """A 0 or a 1 is compiled in, so that the terms that it cancels cost nothing."""
    return {
        key: ipusim.Hyperparameter(float(value), key != "learning_rate" and value in (0, 1))
        for key, value in values.items()
    }


def _group_values(family: str, group: Group) -> dict[str, Any]:
    values = {key: group[key] for key in _SETTINGS[family] if key in group}
    values |= {"learning_rate": group["lr"], "weight_decay": group["weight_decay"]}
    if "betas" in group and family in ("adam", "adamax", "lamb"):
        values["beta1"], values["beta2"] = group["betas"]
    return values


def describe_training(
    optimizer: torch.optim.Optimizer, loss: str, weights: Weights, options: Options
) -> ipusim.Training:
    kind = check_optimizer(optimizer)
    names = {id(tensor): name for name, tensor in weights.items() if tensor.requires_grad}
    groups = [
        ipusim.ParameterGroup(
            str(index),
            [names[id(weight)] for weight in group["params"] if id(weight) in names],
            _hyperparameters(_group_values(family_of(kind), group)),
        )
        for index, group in enumerate(optimizer.param_groups)
    ]
    trained = {name for group in groups for name in group.weights}
    if names and not trained:
        raise Error("The optimizer has none of the parameters that the model's forward uses")
    limit = getattr(optimizer, "max_grad_norm", None) or 0
    shared = {
        "loss_scaling": getattr(optimizer, "loss_scaling", 1),
        "max_grad_norm": 0 if limit == float("inf") else limit,
    }
    decouples = isinstance(optimizer, torch.optim.AdamW | optim.LAMB)
    reduction = options.Training.accumulation_and_replication_reduction_type
    recomputation = options._Popart.options.get("autoRecomputation", 0)
    if recomputation not in range(len(_RECOMPUTATIONS)):
        raise Error(f"autoRecomputation is {recomputation!r}, not a popart.RecomputationType")
    return ipusim.Training(
        loss,
        kind,
        _hyperparameters(shared),
        groups,
        frozen=sorted(weights.keys() - trained),
        decoupled_weight_decay=_common(optimizer, "decoupled_weight_decay", decouples),
        accumulation_factor=options.Training.gradient_accumulation,
        mean_accumulation=reduction == ReductionType.Mean,
        recomputation=_RECOMPUTATIONS[recomputation],
    )


def compiled_part(training: ipusim.Training) -> ipusim.Training:
    """Without the values that can change on a loaded device."""

    def constants(values: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in values.items() if value.constant}

    groups = [replace(g, hyperparameters=constants(g.hyperparameters)) for g in training.groups]
    return replace(training, hyperparameters=constants(training.hyperparameters), groups=groups)


def write_hyperparameters(device: ipusim.Device, training: ipusim.Training) -> None:
    variables = device.program.variables
    for (key, group), given in all_hyperparameters(training).items():
        name = hyperparameter_variable(key, group)
        if name in variables:
            if not 0 <= given.value <= np.finfo(np.float32).max:
                raise Error(f"The optimizer's {key} cannot be {given.value}")
            device.write_variable(name, np.float32(given.value))
