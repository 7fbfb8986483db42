"""Ten updates of each optimizer, against torch.optim in float64."""

import numpy as np
import pytest
import torch

import ipusim
from harness.data import any_values
from harness.models import Const, graph, node
from ipusim import Hyperparameter, ParameterGroup, Step, Training

STEPS = 10
SHAPES = {"w": (5, 7), "b": (7,)}


class Problem:
    """Minimises sum((x * w + b)^2), on the device and in PyTorch."""

    def __init__(self, rng, batches=1, dtype=np.float32, **training):
        self.rng, self.dtype = rng, dtype
        initial = {name: any_values(rng, shape, dtype) for name, shape in SHAPES.items()}
        nodes = [
            node("Mul", "x w", "p"),
            node("Add", "p b", "y"),
            node("Mul", "y y", "square"),
            node("ReduceSum", "square", "loss", keepdims=0),
        ]
        weights = {name: Const(x) for name, x in initial.items()}
        model = graph(nodes, "loss", x=np.zeros(SHAPES["w"], dtype), **weights).model
        self.training, self.batches = Training("loss", **training), batches
        step = Step(batches, training=self.training)
        self.device = ipusim.Device(ipusim.compile(model, tiles=4, step=step))
        self.weights = {n: torch.tensor(x).double().requires_grad_() for n, x in initial.items()}
        self.w, self.b = self.weights.values()

    def train(self, optimizer, steps=STEPS, tolerance=1e-5):
        factor = self.training.accumulation_factor
        for _ in range(steps // self.batches):
            x = any_values(self.rng, self.device.program.inputs["x"].shape, self.dtype)
            self.device.run({"x": x})
            for batch in torch.tensor(x).reshape(self.batches, factor, *SHAPES["w"]):
                optimizer.zero_grad()
                loss = (batch * self.w + self.b).square().sum()
                (loss / factor if self.training.mean_accumulation else loss).backward()
                optimizer.step()
        for name, expected in self.weights.items():
            actual = self.device.read_variable(name)
            np.testing.assert_allclose(actual, expected.detach(), tolerance, tolerance, True, name)


def given(constant, **values):
    return {key: Hyperparameter(value, constant) for key, value in values.items()}


either_kind = pytest.mark.parametrize("constant", [True, False], ids=["constant", "variable"])


@either_kind
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"weight_decay": 0.5},
        {"momentum": 0.9},
        {"momentum": 0, "dampening": 0.3},
        {"momentum": 0.8, "dampening": 0.3, "weight_decay": 0.1},
        {"momentum": 0.8, "nesterov": 1, "weight_decay": 0.1},
    ],
    ids=str,
)
def test_torch_sgd(rng, settings, constant):
    values = given(constant, learning_rate=0.02, loss_scaling=100, velocity_scaling=3, **settings)
    problem = Problem(rng, optimizer="torch_sgd", hyperparameters=values)
    problem.train(torch.optim.SGD([problem.w, problem.b], 0.02, **settings))


@either_kind
def test_popart_sgd_damps_its_first_step(rng, constant):
    settings = {"momentum": 0.8, "dampening": 0.3}
    problem = Problem(rng, hyperparameters=given(constant, learning_rate=0.02, **settings))
    optimizer = torch.optim.SGD([problem.w, problem.b], 0.02, **settings)
    for weight in problem.weights.values():
        optimizer.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
    problem.train(optimizer)


@either_kind
@pytest.mark.parametrize(
    ("mode", "decoupled", "reference"),
    [
        ("adam", False, torch.optim.Adam),
        ("adam", True, torch.optim.AdamW),
        ("adamax", False, torch.optim.Adamax),
    ],
)
def test_adam(rng, mode, decoupled, reference, constant):
    values = given(
        constant, learning_rate=0.05, beta1=0.8, beta2=0.999, weight_decay=0.1, loss_scaling=16
    )
    problem = Problem(rng, optimizer=mode, decoupled_weight_decay=decoupled, hyperparameters=values)
    problem.train(reference([problem.w, problem.b], 0.05, (0.8, 0.999), 1e-6, 0.1))


class PublishedAdam(torch.optim.Optimizer):
    """The modes that torch.optim lacks, from the Adam and LAMB papers."""

    def __init__(self, weights, mode, limit):
        super().__init__(weights, {})
        self.mode, self.limit, self.steps = mode, limit, 0

    @torch.no_grad()
    def step(self):
        self.steps += 1
        for w in self.param_groups[0]["params"]:
            state = self.state[w]
            m = state["m"] = 0.9 * state.get("m", 0) + 0.1 * w.grad
            v = state["v"] = 0.999 * state.get("v", 0) + 0.001 * w.grad**2
            if not self.mode.endswith("no_bias"):
                m, v = m / (1 - 0.9**self.steps), v / (1 - 0.999**self.steps)
            update = m / (v.sqrt() + 1e-6) + 0.1 * w
            if self.mode.startswith("lamb") and self.limit > 0:
                update *= w.norm().clamp(max=self.limit) / update.norm()
            w -= 0.05 * update


@pytest.mark.parametrize(
    ("mode", "limit"), [("adam_no_bias", 10), ("lamb", 10), ("lamb", 0), ("lamb_no_bias", 3)]
)
def test_other_adam_modes(rng, mode, limit):
    values = given(False, learning_rate=0.05, weight_decay=0.1, max_weight_norm=limit)
    problem = Problem(rng, optimizer=mode, hyperparameters=values)
    problem.train(PublishedAdam([problem.w, problem.b], mode, limit))


@pytest.mark.parametrize("mean", [False, True])
@pytest.mark.parametrize(("batches", "factor"), [(5, 1), (1, 3), (2, 4)])
def test_batches_and_accumulation(rng, batches, factor, mean):
    problem = Problem(
        rng,
        batches,
        hyperparameters={"learning_rate": 0.01, "momentum": 0.5},
        accumulation_factor=factor,
        mean_accumulation=mean,
    )
    problem.train(torch.optim.SGD([problem.w, problem.b], 0.01, 0.5))


def test_groups_and_changes_between_runs(rng):
    problem = Problem(
        rng,
        hyperparameters=given(False, learning_rate=0.02, momentum=0.9, velocity_scaling=2),
        groups=[ParameterGroup("biases", ["b"], given(False, learning_rate=0.001))],
    )
    groups = [{"params": [problem.w]}, {"params": [problem.b], "lr": 0.001}]
    optimizer = torch.optim.SGD(groups, 0.02, 0.9)
    problem.train(optimizer, 4)
    changes = {"learning_rate___biases": 0.03, "momentum": 0.5, "velocity_scaling": 64}
    for key, value in changes.items():
        problem.device.write_variable(f"Hyper___{key}", np.float32(value))
    groups[1]["lr"] = 0.03
    groups[0]["momentum"] = groups[1]["momentum"] = 0.5
    problem.train(optimizer, 6)


def test_frozen_weights_stay(rng):
    problem = Problem(rng, frozen=["w"], hyperparameters={"learning_rate": 0.02, "momentum": 0.5})
    problem.train(torch.optim.SGD([problem.b], 0.02, 0.5))
    assert set(problem.device.program.variables) == {"w", "b", "Accl___b"}


def test_half_weights_have_f32_state(rng):
    values = {"learning_rate": 0.02, "momentum": 0.5}
    problem = Problem(rng, dtype=np.float16, hyperparameters=values)
    # Each update rounds a weight once.
    tolerance = STEPS * np.finfo(np.float16).eps / 2
    problem.train(torch.optim.SGD([problem.w, problem.b], 0.02, 0.5), tolerance=tolerance)
    assert problem.device.read_variable("w").dtype == np.float16
    assert problem.device.read_variable("Accl___w").dtype == np.float32
