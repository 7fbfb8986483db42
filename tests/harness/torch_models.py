"""Runs PyTorch code under poptorch and on the CPU, and compares the two."""

import copy

import torch
from torch.utils._pytree import tree_map_only

import poptorch


class Function(torch.nn.Module):
    """A module whose forward is `function(*inputs)`, or `function(self, *inputs)` given members."""

    def __init__(self, function, **members):
        super().__init__()
        self.function = function
        self.takes_self = bool(members)
        for name, member in members.items():
            if isinstance(member, torch.nn.Module | torch.nn.Parameter):
                setattr(self, name, member)
            else:
                self.register_buffer(name, member)

    def forward(self, *inputs):
        return self.function(self, *inputs) if self.takes_self else self.function(*inputs)


def on_ipu(function, options=None):
    return poptorch.inferenceModel(Function(function), options)


def assert_close(actual, expected, **tolerances):
    """The device's types are 32-bit."""
    narrow = {torch.int64: torch.int32, torch.float64: torch.float32}
    expected = tree_map_only(torch.Tensor, lambda x: x.to(narrow.get(x.dtype, x.dtype)), expected)
    torch.testing.assert_close(actual, expected, equal_nan=True, **tolerances)


def check_inference(model, *inputs, **tolerances):
    """Also compares what is left in the inputs and the buffers."""
    model = model if isinstance(model, torch.nn.Module) else Function(model)
    cpu, cpu_inputs = copy.deepcopy((model, inputs))
    with torch.no_grad():
        expected = cpu(*cpu_inputs)
    ipu = poptorch.inferenceModel(model)
    assert_close(ipu(*inputs), expected, **tolerances)
    torch.testing.assert_close(inputs, cpu_inputs, equal_nan=True, **tolerances)
    torch.testing.assert_close(model.state_dict(), cpu.state_dict(), **tolerances)
    return ipu


def step_on_cpu(model, optimizer, *inputs):
    optimizer.zero_grad()
    loss = model(*inputs)
    loss.backward()
    optimizer.step()
    return loss.detach()


def sgd(parameters):
    return torch.optim.SGD(parameters, lr=0.1)


def check_training(model, *inputs, optimizer=sgd, steps=2, options=None, **tolerances):
    """The model returns its loss."""
    cpu = copy.deepcopy(model)
    cpu_optimizer = optimizer(cpu.parameters())
    ipu = poptorch.trainingModel(model, options, optimizer(model.parameters()))
    for _ in range(steps):
        assert_close(ipu(*inputs), step_on_cpu(cpu, cpu_optimizer, *inputs), **tolerances)
    torch.testing.assert_close(model.state_dict(), cpu.state_dict(), **tolerances)
    return ipu
