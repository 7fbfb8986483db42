"""Stored files keep opening. Never remake them: a new format gets a new folder."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

import ipusim
import popart
import poptorch
from harness.command import ENGINES, assert_refusal, assert_same_bits, succeed
from harness.command import ipusim as command
from harness.models import Case
from harness.popart_sessions import run, session, weight
from harness.reference import onnxruntime_outputs
from harness.torch_models import Function
from ipusim._sweep.point import Job
from ipusim._sweep.store import Store

STORED = Path(__file__).parent / "0.1"
CYCLES = 29_466
# Each checkpoint was saved after two steps of Adam on sum(w * x), from w = 1, with these for x.
GRADIENTS = np.array([[1, -2, 3, 4], [2, 1, -1, 0.5], [-3, 1, 2, -1]], "f4")
ADAM = {"lr": 0.125, "eps": 1e-6}


@pytest.fixture(autouse=True)
def among_copies(tmp_path, monkeypatch):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def read(path):
    return json.loads(Path(path).read_text())


def assert_holds(new, old, path=""):
    """`new` has all that `old` has. Its objects may have more keys."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{path}.{key}"
            assert_holds(new[key], value, f"{path}.{key}")
    elif isinstance(old, list):
        for index, pair in enumerate(zip(new, old, strict=True)):
            assert_holds(*pair, f"{path}[{index}]")
    else:
        assert new == old, path


@pytest.mark.parametrize("engine", ENGINES)
def test_executable_gives_its_results_and_its_profile(engine):
    inputs = dict(np.load("inputs.npz"))
    (y,) = onnxruntime_outputs(Case(onnx.load("model.onnx"), inputs))
    flags = ["--inputs", "inputs.npz", "--output-dir", ".", "--profile", "new.json"]
    succeed("run", "program.ipux", "--engine", engine, *flags)
    assert_same_bits(np.load("y.npy"), y)
    assert_holds(read("new.json"), read("profile.json"))
    assert ipusim.Device(ipusim.load("program.ipux")).run(inputs).cycles == CYCLES


def test_target():
    assert_holds(ipusim.resolve_target("target.json"), read("target.json"))


def test_profile():
    succeed("report", "profile.json")
    assert "the_convolution" in Path("profile.html").read_text()
    assert f"{CYCLES:,}" in succeed("diff", "profile.json", "profile.json").stdout


def test_assembly_source():
    succeed("asm", "ring_add.s", "--target", "target.json", "-o", "ring.ipux")
    x = np.arange(4 * 48, dtype="f4").reshape(4, 48)
    result = ipusim.Device(ipusim.load("ring.ipux")).run({"x": x})
    assert_same_bits(result.outputs["y"], x + np.roll(x, -1, 0))
    assert result.cycles == 24_758


def after_three_steps():
    w = torch.ones(4, requires_grad=True)
    optimizer = torch.optim.Adam([w], **ADAM)
    for gradient in GRADIENTS:
        w.grad = torch.tensor(gradient)
        optimizer.step()
    return w.detach().numpy()


def test_popart_checkpoint_resumes():
    loss = onnx.load("popart.onnx").graph.node[-1].output[0]
    adam = popart.Adam({"defaultLearningRate": (ADAM["lr"], True)})
    resumed = session("popart.onnx", [loss], loss, adam)
    run(resumed, {"x": GRADIENTS[2]})
    np.testing.assert_allclose(weight(resumed, "w"), after_three_steps(), rtol=1e-5)


def test_poptorch_checkpoint_resumes(monkeypatch):
    monkeypatch.setenv("POPTORCH_SMALL_IPU_MODEL", "1")
    model = Function(
        lambda self, x: poptorch.identity_loss(self.w * x, "sum"),
        w=torch.nn.Parameter(torch.zeros(4)),
    )
    optimizer = poptorch.optim.Adam(model.parameters())
    saved = torch.load("poptorch.pt", weights_only=True)
    model.load_state_dict(saved["model"])
    optimizer.load_state_dict(saved["optimizer"])
    trained = poptorch.trainingModel(model, optimizer=optimizer)
    trained(torch.tensor(GRADIENTS[2]))
    trained.copyWeightsToHost()
    np.testing.assert_allclose(model.w.detach(), after_three_steps(), rtol=1e-5)


def stored_point():
    return Store(Path(), Job(b"", {}, {}, 0, None)).load("sweep_point")


def test_sweep_point():
    point = stored_point()
    assert point["cycles"] == CYCLES
    assert read("sweep_point.json") == {"format": "ipusim-sweep-point", "version": 1, **point}


def test_a_later_version_of_each_format_is_refused():
    for name in ("target.json", "profile.json", "sweep_point.json"):
        Path(name).write_text(json.dumps(read(name) | {"version": 2}))
    program = Path("program.ipux").read_bytes()
    Path("program.ipux").write_bytes(program[:8] + b"\2" + program[9:])
    checkpoint = onnx.load("popart.onnx")
    checkpoint.metadata_props[0].value = "2"

    assert_refusal(command("run", "program.ipux"), "version 2", "reads version 1")
    assert_refusal(command("targets", "target.json"), "version is 2", "reads version 1")
    assert_refusal(command("report", "profile.json"), "version 2", "reads version 1")
    with pytest.raises(popart.popart_exception, match=r"version '2'.*reads version 1"):
        popart.Builder(checkpoint.SerializeToString())
    assert stored_point() is None  # so the sweep runs it again


def test_new_checkpoints_and_traces_carry_their_versions():
    loss = onnx.load("popart.onnx").graph.node[-1].output[0]
    model = onnx.load("popart.onnx")
    del model.metadata_props[:]
    session(model.SerializeToString(), [loss], loss, popart.Adam()).modelToHost("new.onnx")
    (entry,) = onnx.load("new.onnx").metadata_props
    assert (entry.key, entry.value) == ("ipusim.checkpoint_version", "1")
    succeed("run", "program.ipux", "--random-inputs", "--trace", "trace.json")
    assert_holds(read("trace.json")["otherData"], {"format": "ipusim-trace", "version": 1})
