"""From PopART's optimizers to ipusim's description of training."""

import re
from collections.abc import Mapping

import numpy as np
import onnx

import ipusim
from ipusim._names import ACCL, ACCL1, ACCL2, UPDATE_COUNT, hyperparameter_variable
from ipusim._step import all_hyperparameters
from popart.enums import AdamMode, RecomputationType, ReductionType, WeightDecayMode
from popart.errors import popart_exception, popart_runtime_error, translated
from popart.optimizers import SGD, Adam, Optimizer, OptimizerValue
from popart.options import SessionOptions
from popart.protos import make_tensor

_ADAM_RULES: dict[AdamMode, ipusim.Optimizer] = {
    AdamMode.Adam: "adam",
    AdamMode.AdamNoBias: "adam_no_bias",
    AdamMode.AdaMax: "adamax",
    AdamMode.Lamb: "lamb",
    AdamMode.LambNoBias: "lamb_no_bias",
}
_RECOMPUTATIONS: dict[RecomputationType, ipusim.Recomputation] = {
    RecomputationType.NoRecompute: "marked",
    RecomputationType.Standard: "balanced",
    RecomputationType.NormOnly: "norms",
    RecomputationType.Pipeline: "stages",
    RecomputationType.RecomputeAll: "all",
}


def is_optimizer_state(id: str) -> bool:
    return id.startswith((ACCL, ACCL1, ACCL2, UPDATE_COUNT))


def _hyperparameters(values: Mapping[str, OptimizerValue]) -> dict[str, ipusim.Hyperparameter]:
    """ipusim spells "learningRate" as "learning_rate"."""
    return {
        re.sub("([A-Z])", r"_\1", name).lower(): ipusim.Hyperparameter(value.value, value.constant)
        for name, value in values.items()
    }


def describe_training(loss: str, optimizer: Optimizer, options: SessionOptions) -> ipusim.Training:
    if not isinstance(optimizer, SGD | Adam):
        raise popart_exception(f"The optimizer must be popart.SGD or Adam, not {optimizer!r}")
    adam = optimizer if isinstance(optimizer, Adam) else None
    return ipusim.Training(
        loss,
        _ADAM_RULES[adam.mode] if adam else "sgd",
        _hyperparameters(optimizer.defaults),
        [
            ipusim.ParameterGroup(id, [id], _hyperparameters(values))
            for id, values in optimizer.specifics.items()
        ],
        decoupled_weight_decay=adam is None or adam.weight_decay_mode == WeightDecayMode.Decay,
        accumulation_factor=int(options.accumulationFactor),
        mean_accumulation=options.accumulationAndReplicationReductionType == ReductionType.Mean,
        recomputation=_RECOMPUTATIONS[options.autoRecomputation],
    )


def check_hyperparameters(training: ipusim.Training) -> None:
    """The compiler knows their ranges, so it is asked to train a model of bare scalars."""
    ids = {training.loss, *(id for group in training.groups for id in group.weights)}
    scalars = [make_tensor(np.float32(0), id) for id in sorted(ids)]
    probe = onnx.helper.make_model(
        onnx.helper.make_graph([], "probe", [], [], scalars),
        opset_imports=[onnx.helper.make_opsetid("", 11)],
    )
    with translated(popart_runtime_error):
        ipusim.infer_types(probe, step=ipusim.Step(training=training))


def variable_updates(compiled: ipusim.Training, wanted: ipusim.Training) -> dict[str, float]:
    """The values that turn one optimizer into the other. Raises if it would need compiling."""

    def refusal(why: str) -> popart_runtime_error:
        return popart_runtime_error(f"New optimizer is not a valid replacement: {why}")

    if wanted.optimizer != compiled.optimizer:
        raise refusal(f"it is {wanted.optimizer}, but the session has {compiled.optimizer}")
    if wanted.decoupled_weight_decay != compiled.decoupled_weight_decay:
        raise refusal("its weight_decay_mode differs")
    old, new = all_hyperparameters(compiled), all_hyperparameters(wanted)
    for which in old | new:
        name = " of ".join(filter(None, which))
        if which not in old or which not in new:
            raise refusal(f"only one of them has a specific {name}")
        if old[which].constant and new[which].value != old[which].value:
            raise refusal(
                f"{name} is the constant {old[which].value}, and cannot become "
                f"{new[which].value}. Start with (value, False) to update it"
            )
    return {
        hyperparameter_variable(*which): given.value
        for which, given in new.items()
        if not old[which].constant
    }
