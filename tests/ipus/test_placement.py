"""Shards, pipelines and replicas, against the same network in PyTorch."""

import json

import numpy as np
import pytest
import torch

import ipusim
import poptorch
from harness.models import Const, graph, ints, node, subgraph
from ipusim import AnchorReturn, Step, Training

WIDTH = 8
RATE = 0.05


class Network:
    """Dense layers. Each also adds the result of a random earlier one."""

    def __init__(self, rng, ipus, stages=None):
        self.skips = [int(rng.integers(layer + 1)) for layer in range(len(ipus))]
        self.weights = {
            f"w{i}": rng.normal(0, 0.3, (WIDTH, WIDTH)).astype(np.float32) for i in range(len(ipus))
        }
        nodes = []
        for i, ipu in enumerate(ipus):
            hints = {} if ipu is None else {"__ipu_number": ipu}
            hints |= {"__pipeline_stage": stages[i]} if stages else {}
            nodes += [
                node("MatMul", f"h{i} w{i}", f"p{i}", f"dense{i}", **hints),
                node("Tanh", f"p{i}", f"t{i}", f"tanh{i}", **hints),
                node("Add", f"t{i} h{self.skips[i]}", f"h{i + 1}", f"skip{i}", **hints),
            ]
        nodes += [
            node("Mul", f"h{len(ipus)} label", "y", "score", **hints),
            node("ReduceMean", "y", "loss", "mean", keepdims=0, **hints),
        ]
        like = np.zeros((2, WIDTH), np.float32)
        weights = {name: Const(w) for name, w in self.weights.items()}
        self.model = graph(nodes, "y loss", h0=like, label=like, **weights).model

    def forward(self, weights, x, label):
        h = [torch.tensor(x)]
        for w, skip in zip(weights, self.skips, strict=True):
            h.append(torch.tanh(h[-1] @ w) + h[skip])
        return h[-1] * torch.tensor(label)

    def infer(self, inputs):
        return self.forward(map(torch.tensor, self.weights.values()), *inputs.values()).numpy()

    def train(self, inputs, updates):
        """Each update averages over its share of the inputs."""
        weights = [torch.tensor(w, requires_grad=True) for w in self.weights.values()]
        optimizer = torch.optim.SGD(weights, RATE, momentum=0.5)
        for x, label in zip(*(np.split(x, updates) for x in inputs.values()), strict=True):
            optimizer.zero_grad()
            self.forward(weights, x, label).mean().backward()
            optimizer.step()
        return [w.detach().numpy() for w in weights]

    def load(self, rng, ipus, step, **settings):
        program = ipusim.compile(self.model, tiles=3, ipus=ipus, step=step)
        inputs = {n: rng.normal(size=t.shape).astype(t.dtype) for n, t in program.inputs.items()}
        return ipusim.Device(program, **settings), inputs


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=2e-6)


# Each layer's IPU and stage, the IPUs of a replica, whether to pipeline, and the replicas.
PLACEMENTS = [
    ([0, 1], None, 2, False, 1),
    ([1, 0, 3, 0, 2], None, 4, False, 1),
    ([0, None, 1, None], None, 2, False, 1),
    ([None] * 6, None, 3, False, 1),
    ([0, 0, 1, 1], None, 2, True, 1),
    ([0, 1, 2, 3], None, 4, True, 1),
    ([0, 1, 0], [0, 1, 2], 2, True, 1),
    ([0, 0, 0], [0, 5, 9], 1, True, 1),
    ([None] * 4, None, 2, True, 1),
    ([None] * 2, None, 1, False, 2),
    ([0, 1, 1], None, 2, False, 4),
    ([0, 0, 1], None, 2, True, 2),
]
each_placement = pytest.mark.parametrize("homes, stages, ipus, pipelining, replicas", PLACEMENTS)


@each_placement
@pytest.mark.parametrize("batches", [1, 5])
def test_inference(rng, homes, stages, ipus, pipelining, replicas, batches):
    network = Network(rng, homes, stages)
    step = Step(batches, {"loss": AnchorReturn("sum")}, pipelining=pipelining, replicas=replicas)
    device, inputs = network.load(rng, ipus * replicas, step)
    expected = network.infer(inputs)
    for _ in range(2):
        result = device.run(inputs)
        assert_close(result.outputs["y"], expected)
        losses = expected.reshape(batches, replicas, -1).mean(2).sum(0)
        assert_close(result.outputs["loss"].ravel(), losses)
    working = {step["ipu"] for step in result.profile["steps"] if "dense" in (step["op"] or "")}
    assert len(working) == ipus * replicas
    assert (result.profile["link_bytes"] > 0) == (ipus > 1)


@each_placement
@pytest.mark.parametrize("batches, factor", [(1, 1), (2, 3)])
def test_training(rng, homes, stages, ipus, pipelining, replicas, batches, factor):
    network = Network(rng, homes, stages)
    rates = {"learning_rate": ipusim.Hyperparameter(RATE), "momentum": 0.5}
    training = Training("loss", "sgd", rates, accumulation_factor=factor, mean_accumulation=True)
    step = Step(batches, training=training, pipelining=pipelining, replicas=replicas)
    device, inputs = network.load(rng, ipus * replicas, step)
    for _ in range(2):
        device.run(inputs)
    twice = {name: np.concatenate([x, x]) for name, x in inputs.items()}
    for name, expected in zip(network.weights, network.train(twice, 2 * batches), strict=True):
        assert_close(device.read_variable(name), expected)


def test_engines_and_saved_programs_agree(rng):
    step = Step(3, pipelining=True, replicas=2)
    device, inputs = Network(rng, [0, 1]).load(rng, 4, step)
    fast = device.run(inputs)
    slow = ipusim.Device(ipusim.load(bytes(device.program)), "reference", threads=1).run(inputs)
    np.testing.assert_array_equal(fast.outputs["y"], slow.outputs["y"])
    assert fast.profile == slow.profile


@pytest.mark.parametrize("pipelining", [False, True])
def test_only_a_pipeline_keeps_two_chips_busy_at_once(rng, tmp_path, pipelining):
    report = {"autoReport.all": "true", "autoReport.directory": str(tmp_path)}
    step = Step(4, pipelining=pipelining)
    device, inputs = Network(rng, [0, 1]).load(rng, 2, step, engine_options=report)
    device.run(inputs)
    busy = {}
    for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]:
        if event.get("cat") == "compute" and event["args"].get("op") in ("dense0", "dense1"):
            start, cycles = event["args"]["start_cycle"], event["args"]["cycles"]
            busy.setdefault(event["pid"], set()).update(range(start, start + cycles))
    first, second = busy.values()
    assert bool(first & second) == pipelining


def test_a_model_too_large_for_one_chip_is_split(rng):
    weights = {f"w{i}": rng.integers(-1, 2, (224, 224)).astype(np.float32) for i in range(4)}
    nodes = [node("MatMul", f"h{i} w{i}", f"h{i + 1}") for i in range(4)]
    x = np.eye(1, 224, dtype=np.float32)
    model = graph(nodes, "h4", h0=x, **{name: Const(w) for name, w in weights.items()}).model
    with pytest.raises(ipusim.OutOfMemoryError):
        ipusim.compile(model, tiles=1)
    result = ipusim.Device(ipusim.compile(model, tiles=1, ipus=2)).run({"h0": x})
    np.testing.assert_array_equal(result.outputs["h4"], np.linalg.multi_dot([x, *weights.values()]))


def test_a_loop_spans_chips():
    on = [{"__ipu_number": ipu} for ipu in (0, 1)]
    nodes = [node("Add", "v x", "a", **on[0]), node("Mul", "a a", "b", **on[1])]
    body = subgraph([*nodes, node("Identity", "go", "again")], "i go v", "again b")
    x = np.float32([1, -1, 0.5])
    case = graph([node("Loop", ["n", "", "x"], "y", body=body)], "y", x=x, n=ints(3))
    result = ipusim.Device(ipusim.compile(case.model, tiles=2, ipus=2)).run(case.inputs)
    assert result.outputs["y"].tolist() == [676, 64, 7.5625]
    assert result.profile["link_bytes"] >= 5 * x.nbytes


@pytest.mark.parametrize("is_counted", [False, True])
def test_the_automatic_split_keeps_a_loop_of_a_pipeline_whole(is_counted):
    nodes = [node("Add", "v x", "a"), node("Mul", "a a", "b"), node("Neg", "b", "c")]
    body = subgraph([*nodes, node("Identity", "go", "again")], "i go v", "again c")
    x, n = np.float32([1, -1, 0.5] * 20), np.int64(2)
    nodes = [node("Abs", "x", "first"), node("Loop", ["n", "", "first"], "y", body=body)]
    case = graph(nodes, "y", x=x, n=Const(n) if is_counted else n)
    program = ipusim.compile(case.model, tiles=2, ipus=2, step=Step(2, pipelining=True))
    inputs = {name: np.stack([each] * 2) for name, each in case.inputs.items()}
    assert ipusim.Device(program).run(inputs).outputs["y"].tolist() == [[-9, -1, -0.25] * 20] * 2


def test_a_view_that_is_returned_stays_in_its_stage_of_an_automatic_split():
    nodes = [
        node("Expand", "x shape", "wide"),
        node("Mul", "wide wide", "squares"),
        node("Mul", "squares wide", "cubes"),
        node("ReduceSum", "cubes", "loss", keepdims=0),
    ]
    case = graph(nodes, "wide loss", x=np.float32([1, 2]), shape=ints(50, 2))
    step = Step(training=Training("loss", accumulation_factor=2), pipelining=True)
    program = ipusim.compile(case.model, tiles=2, ipus=3, anchors=["Gradient___x"], step=step)
    outputs = ipusim.Device(program).run({"x": np.float32([[1, 2], [3, 4]])}).outputs
    assert outputs["Gradient___x"].tolist() == [[150, 600], [1350, 2400]]


def test_a_dropout_can_be_in_a_later_stage_of_an_automatic_split():
    nodes = [node("Abs", "x", "a"), node("Neg", "a", "b"), node("Neg", "b", "c")]
    nodes += [node("Neg", "c", "d"), node("Add", "d d", "e"), node("Mul", "e e", "f")]
    nodes.append(node("Dropout", "f ratio trains", "y mask"))
    x = np.full(100, 3, np.float32)
    case = graph(nodes, "y mask", x=x, ratio=Const(np.float32(0.5)), trains=Const(np.True_))
    program = ipusim.compile(case.model, tiles=2, ipus=4, step=Step(2, pipelining=True))
    outputs = ipusim.Device(program).run({"x": np.stack([x, -x])}).outputs
    assert outputs["mask"].any()
    assert (outputs["y"] == 72 * outputs["mask"]).all()


def test_replicas_draw_different_masks():
    nodes = [node("Dropout", "x ratio training", "y")]
    x = np.ones(256, np.float32)
    case = graph(nodes, "y", x=x, ratio=Const(np.float32(0.5)), training=Const(np.array(True)))
    program = ipusim.compile(case.model, tiles=2, ipus=2, step=Step(replicas=2))
    first, second = ipusim.Device(program).run({"x": np.stack([x, x])}).outputs["y"]
    assert set(first) == set(second) == {0, 2}
    assert 64 < (first != second).sum() < 192


def test_stochastic_rounding_keeps_replicas_weights_equal_and_their_masks_apart():
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.w = torch.nn.Parameter(torch.ones(64).half())

        def forward(self, x):
            kept = torch.nn.functional.dropout(x, 0.25)
            return self.w.float()[None], kept, poptorch.identity_loss(self.w * kept, "sum")

    model = Model()
    options = poptorch.Options().replicationFactor(2).deviceIterations(20)
    options.Precision.enableStochasticRounding(True)
    # Rounding to nearest would lose a step this small.
    train = poptorch.trainingModel(model, options, poptorch.optim.SGD(model.parameters(), 1e-4))
    weights, kept, _ = train(torch.ones(40, 64).half())
    assert torch.equal(weights[0], weights[1])
    assert len(weights[0].unique()) > 2
    assert not torch.equal(kept[0], kept[1])


@pytest.mark.parametrize(
    "homes, ipus, step, words",
    [
        ([0, 2], 2, Step(), "'dense1' asks for IPU 2, but the device has 2 IPUs"),
        ([0, 1], 2, Step(replicas=2), "each replica has 1 IPU"),
        ([0, -1], 2, Step(), "dense1.*-1"),
        ([0], 3, Step(replicas=2), "3 IPUs cannot be shared by 2 replicas"),
        ([0], 3, Step(replicas=3), "power of two"),
        ([1, 0], 2, Step(2, pipelining=True), "'dense1'.*needs the result of a later stage"),
    ],
)
def test_bad_placements_are_refused(rng, homes, ipus, step, words):
    with pytest.raises(ipusim.Error, match=words):
        Network(rng, homes).load(rng, ipus, step)
