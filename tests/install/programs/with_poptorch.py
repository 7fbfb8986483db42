"""A small CNN through an installed poptorch, against PyTorch."""

import sys

import torch

import poptorch

assert poptorch.__file__.startswith(sys.prefix), poptorch.__file__

torch.manual_seed(0)
model = torch.nn.Sequential(
    torch.nn.Conv2d(3, 4, 3), torch.nn.ReLU(), torch.nn.Flatten(), torch.nn.Linear(4 * 6 * 6, 5)
)
x = torch.randn(2, 3, 8, 8)
on_ipu = poptorch.inferenceModel(model, poptorch.Options().logCycleCount(True))
torch.testing.assert_close(on_ipu(x), model(x))
print("poptorch: the outputs match, in", on_ipu.cycleCount(), "cycles")
