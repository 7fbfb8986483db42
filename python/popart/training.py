"""From PopART's optimizers to ipusim's description of training."""

import re
from collections.abc import Mapping

import numpy as np
import onnx

import ipusim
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
    return id.startswith(("Accl___", "Accl1___", "Accl2___", "Step___"))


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


def _by_variable(training: ipusim.Training) -> dict[str, ipusim.Hyperparameter]:
    """Each hyper-parameter, under the name that its variable has unless it is constant."""
    tables = {"": training.hyperparameters}
    tables |= {f"___{group.name}": group.hyperparameters for group in training.groups}
    return {
        f"Hyper___{key}{suffix}": value
        for suffix, table in tables.items()
        for key, value in table.items()
        if isinstance(value, ipusim.Hyperparameter)
    }


def variable_updates(compiled: ipusim.Training, wanted: ipusim.Training) -> dict[str, float]:
    """The values that turn one optimizer into the other. Raises if it would need compiling."""

    def refusal(why: str) -> popart_runtime_error:
        return popart_runtime_error(f"New optimizer is not a valid replacement: {why}")

    if wanted.optimizer != compiled.optimizer:
        raise refusal(f"it is {wanted.optimizer}, but the session has {compiled.optimizer}")
    if wanted.decoupled_weight_decay != compiled.decoupled_weight_decay:
        raise refusal("its weight_decay_mode differs")
    old, new = _by_variable(compiled), _by_variable(wanted)
    for variable in sorted(old.keys() | new.keys()):
        name = " of ".join(variable.split("___", 2)[1:])
        if variable not in old or variable not in new:
            raise refusal(f"only one of them has a specific {name}")
        if old[variable].constant and new[variable].value != old[variable].value:
            raise refusal(
                f"{name} is the constant {old[variable].value}, and cannot become "
                f"{new[variable].value}. Start with (value, False) to update it"
            )
    return {variable: new[variable].value for variable in new if not old[variable].constant}
