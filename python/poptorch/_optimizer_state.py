"""An optimizer's state, between the device's form and PyTorch's."""

from collections.abc import Iterator

import numpy as np
import torch

import ipusim
from ipusim._names import ACCL, ACCL1, ACCL2, ACCL3, ACCL_SCALE, UPDATE_COUNT
from poptorch._graph.types import to_numpy
from poptorch._training import Weights, check_optimizer, family_of

# For each family of optimizers, PyTorch's names for the device's states.
_STATES = {
    "sgd": {ACCL: "momentum_buffer"},
    "adam": {ACCL1: "exp_avg", ACCL2: "exp_avg_sq"},
    "adamax": {ACCL1: "exp_avg", ACCL2: "exp_inf"},
    "lamb": {ACCL1: "exp_avg", ACCL2: "exp_avg_sq"},
    "rmsprop": {ACCL1: "square_avg", ACCL2: "grad_avg", ACCL3: "momentum_buffer"},
    "adagrad": {ACCL1: "sum"},
    "adadelta": {ACCL1: "square_avg", ACCL2: "acc_delta"},
}


class OptimizerState:
    def __init__(self, optimizer: torch.optim.Optimizer, weights: Weights) -> None:
        self.optimizer = optimizer
        self._weights = weights
        self._keys = _STATES[family_of(check_optimizer(optimizer))]

    def to_host(self, device: ipusim.Device) -> None:
        has_step = UPDATE_COUNT in device.program.variables
        step = float(device.read_variable(UPDATE_COUNT)) if has_step else 0.0
        for variable, weight, key, scale in self._entries(device):
            state = self.optimizer.state[weight]
            state[key] = torch.from_numpy(device.read_variable(variable)) / scale
            state["step"] = torch.tensor(step)

    def to_device(self, device: ipusim.Device) -> None:
        variables, step = device.program.variables, 0
        for variable, weight, key, scale in self._entries(device):
            state = self.optimizer.state.get(weight, {})
            value = torch.zeros(weight.shape)
            if state.get(key) is not None:
                value = state[key].float() * scale
                step = max(step, int(state.get("step", 1)))
            device.write_variable(variable, to_numpy(value))
        if UPDATE_COUNT in variables:
            device.write_variable(UPDATE_COUNT, np.int32(step))
        for name in variables:
            if name.startswith(ACCL_SCALE):
                device.write_variable(name, np.float32(0))

    def _entries(self, device: ipusim.Device) -> Iterator[tuple[str, torch.Tensor, str, float]]:
        variables = device.program.variables
        names = {id(tensor): name for name, tensor in self._weights.items()}
        for group in self.optimizer.param_groups:
            for weight in group["params"]:
                for prefix, key in self._keys.items():
                    variable = f"{prefix}{names.get(id(weight))}"
                    if variable in variables:
                        yield variable, weight, key, group.get("velocity_scaling", 1)
