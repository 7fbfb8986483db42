"""The networks of examples/cnn through poptorch, on small chips."""

import copy
import json
import os
import re
import subprocess
import sys

import pytest
import torch

import poptorch
from harness.cnn import batch, cnn, with_statistics
from harness.command import ROOT
from models.implementations.optimisation import PaddedConv


@pytest.fixture
def chips(monkeypatch, tmp_path):
    """Makes options for chips of so many tiles. Each run's profile goes to `tmp_path`."""

    def options(tiles):
        monkeypatch.setenv("POPTORCH_IPU_MODEL_TILES", str(tiles))
        return poptorch.Options().enableProfiling(str(tmp_path))

    return options


def read(folder, name="profile"):
    return json.loads((folder / f"{name}.json").read_text())


def trainer(model, options, rate=0.01):
    return poptorch.trainingModel(model, options, torch.optim.SGD(model.parameters(), rate))


def assert_near(actual, expected, share):
    """Within a share of the largest value."""
    torch.testing.assert_close(actual, expected, rtol=0, atol=share * expected.abs().max().item())


def update_errors(model, reference, first):
    """For each weight and statistic, the distance from the reference as a share of its change."""
    actual, expected = model.state_dict(), reference.state_dict()
    return {
        name: (
            (actual[name] - value).double().norm() / (value - first[name]).double().norm()
        ).item()
        for name, value in expected.items()
    }


@pytest.mark.parametrize(("name", "tiles"), [("resnet18", 128), ("efficientnet-b0", 96)])
def test_inference_matches_pytorch(chips, name, tiles):
    model = with_statistics(cnn(model=name), 64)
    images = batch(2, 64)[0]
    with torch.no_grad():
        expected = model(images)
    assert (expected[0] - expected[1]).abs().max() > 0.01 * expected.abs().max()
    assert_near(poptorch.inferenceModel(model, chips(tiles))(images), expected, 1e-4)


@pytest.mark.parametrize(("dtype", "share"), [(torch.float, 1e-6), (torch.half, 1e-3)])
@pytest.mark.parametrize("bias", [False, True])
def test_padded_conv_matches_pytorch(chips, dtype, share, bias):
    torch.manual_seed(0)
    conv = torch.nn.Conv2d(3, 8, 3, stride=2, padding=1, bias=bias).to(dtype)
    images = batch(2, 9)[0].to(dtype)
    expected = copy.deepcopy(conv).float()(images.float()).detach()
    actual = poptorch.inferenceModel(PaddedConv(conv).to(dtype), chips(4))(images)
    assert actual.dtype == dtype
    assert_near(actual.float(), expected, share)


def relus(model):
    return [module for module in model.modules() if isinstance(module, torch.nn.ReLU)]


class WithGates(torch.nn.Module):
    """Also returns which elements each ReLU let through."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, images, labels):
        gates = []
        hooks = [
            relu.register_forward_hook(lambda _, __, y: gates.append(y > 0))
            for relu in relus(self.model)
        ]
        loss = self.model(images, labels)[1]
        for hook in hooks:
            hook.remove()
        return gates, loss


def test_three_sgd_steps_match_pytorch(chips):
    """The reference is f64, and its ReLUs open as ours did.

    One input in a million is within rounding of 0, and would shift all earlier gradients by 1%.
    """
    model, reference = cnn(with_loss=True), cnn(with_loss=True).double()
    first = copy.deepcopy(reference.state_dict())
    train = trainer(WithGates(model), chips(384), 0.001)
    optimizer = torch.optim.SGD(reference.parameters(), 0.001)

    def gated(x):
        gate = gates.pop(0)
        assert (x[gate != (x > 0)].abs() < 1e-5 * x.abs().max()).all()
        return x * gate

    for relu in relus(reference):
        relu.forward = gated
    for step in range(3):
        images, labels = batch(4, 64, seed=step)
        gates, actual = train(images, labels)
        optimizer.zero_grad()
        expected = reference(images.double(), labels)[1]
        expected.backward()
        optimizer.step()
        assert actual.item() == pytest.approx(expected.item(), rel=1e-4)
    for name, error in update_errors(model, reference, first).items():
        # Rounding a norm's scale to f32 costs up to 0.6% of its tiny change.
        is_scale = name.endswith("weight") and first[name].ndim == 1
        assert error < (1e-2 if is_scale else 1e-3), name


def busy_cycles(trace, chip):
    """The spans in which the chip's first traced tile computes."""
    events = [e for e in trace["traceEvents"] if e["pid"] == chip and e.get("cat") == "compute"]
    tile = min(e["tid"] for e in events if e["tid"] > 0)
    spans = [e["args"] for e in events if e["tid"] == tile and e["args"].get("op")]
    return [(span["start_cycle"], span["start_cycle"] + span["cycles"]) for span in spans]


def overlap(trace):
    """The share of IPU 1's computing during which IPU 0 computes too."""
    spans = [busy_cycles(trace, chip) for chip in (0, 1)]
    busy = torch.zeros(2, max(end for _, end in spans[0] + spans[1]), dtype=bool)
    for chip in (0, 1):
        for start, end in spans[chip]:
            busy[chip, start:end] = True
    return (busy.all(0).sum() / busy[1].sum()).item()


def test_a_pipeline_equals_shards_and_is_faster(chips, tmp_path):
    model = with_statistics(cnn(pipeline_splits=["layer4/0/conv1"]), 32).half()
    images = batch(16, 32)[0].half()
    runs = []
    for strategy in (poptorch.ShardedExecution(), poptorch.PipelinedExecution()):
        options = chips(64).deviceIterations(16).setExecutionStrategy(strategy)
        logits = poptorch.inferenceModel(model, options)(images)
        runs.append((logits, read(tmp_path)["cycles"]["total"], overlap(read(tmp_path, "trace"))))
    (sharded, slow, apart), (pipelined, fast, together) = runs
    assert torch.equal(pipelined, sharded)
    with torch.no_grad():
        assert_near(pipelined.float(), model.float()(images.float()), 2e-2)
    assert slow >= 1.5 * fast
    assert apart < 0.01
    assert together > 0.5


def test_two_replicas_match_twice_the_batch(chips):
    images, labels = batch(2, 32)
    alone, replicated = (cnn(with_loss=True, norm_type="group") for _ in range(2))
    first = copy.deepcopy(alone.state_dict())
    loss = trainer(alone, chips(448), 0.1)(images, labels)[1]
    losses = trainer(
        replicated, chips(448).replicationFactor(2).outputMode(poptorch.OutputMode.All), 0.1
    )(images, labels)[1]
    assert losses.shape == (2,)
    torch.testing.assert_close(losses.mean(), loss)
    assert max(update_errors(replicated, alone, first).values()) < 1e-4


def trade_cycles_for_memory(options, folder, images, labels, checkpoints, **settings):
    """Checks an update without and with checkpoints, and returns the tiles' bytes for each."""
    runs = []
    for names in ([], checkpoints):
        model = cnn(with_loss=True, precision="16.16", recompute_checkpoints=names, **settings)
        trainer(model, options, rate=1.0)(images.half(), labels)
        runs.append((model.state_dict(), read(folder)))
    (expected, kept), (actual, recomputed) = runs
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)
    assert recomputed["cycles"]["total"] > kept["cycles"]["total"]
    return [torch.tensor(run["memory"]["peak_tile_bytes"]) for run in (kept, recomputed)]


def test_checkpoints_trade_cycles_for_memory(chips, tmp_path):
    """The images must be large enough to outweigh the code of the copies."""
    kept, recomputed = trade_cycles_for_memory(
        chips(448), tmp_path, *batch(4, 128), ["maxpool", "add", "add_1"]
    )
    assert recomputed.max() < kept.max()


def test_checkpoints_shrink_a_pipelines_stash(chips, tmp_path):
    options = chips(320)
    options.Training.gradientAccumulation(3)
    runs = trade_cycles_for_memory(
        options, tmp_path, *batch(6, 64), ["maxpool"], pipeline_splits=["layer2/0/conv1"]
    )
    kept, recomputed = (tiles.view(2, -1).amax(1) for tiles in runs)
    assert recomputed[0] < kept[0]
    assert recomputed[1] == kept[1]
    assert overlap(read(tmp_path, "trace")) > 0


def command(*arguments):
    return subprocess.run(
        [sys.executable, ROOT / "examples/cnn/run.py", *arguments],
        env={**os.environ, "PYTHONPATH": str(ROOT / "python")},
        capture_output=True,
        text=True,
        check=False,
    )


def test_the_command_trains(tmp_path):
    flags = "--model mobilenet-v3-small --classes 4 --image-size 32 --batch-size 4 --tiles 128"
    done = command("train", *flags.split(), "--steps", "2", "--profile", tmp_path)
    assert done.returncode == 0, done.stderr
    first, second = map(float, re.findall(r"loss (\S+)", done.stdout))
    assert second < first
    profile = read(tmp_path)
    cycles = profile["cycles"]["total"]
    assert f"cycles    {cycles:,} " in done.stdout
    assert f"images/s  {4 * profile['target']['clock_hz'] / cycles:,.0f}," in done.stdout
    assert f"memory    {max(profile['memory']['peak_tile_bytes']):,} " in done.stdout
