"""Checking compiled programs. harness.command.simulate checks every op's tests besides."""

import re

import numpy as np
import pytest

import ipusim
from harness.command import ROOT, succeed
from harness.models import Const, graph, ints, node, op
from harness.package import assert_clean, compile_case


def checked(program, inputs, threads=None):
    with ipusim.Device(program, check=True, threads=threads) as device:
        return device.run(inputs)


def checked_case(case, **settings):
    return checked(compile_case(case, **settings)[0], case.inputs)


def test_the_first_nan_is_the_one_named():
    x = np.linspace(0, 1, 999, dtype=np.float32)
    nodes = [
        node("Sqrt", "x", "r", "root"),
        node("MatMul", "r w", "p"),
        node("Log", "p", "y", "log"),
    ]
    w = Const(-np.ones((999, 2), np.float32))
    (finding,) = checked_case(graph(nodes, "y", x=x, w=w)).findings
    assert (finding.kind, finding.op) == ("NaN", "log")

    x[700] = -1
    (finding,) = checked_case(graph(nodes, "y", x=x, w=w)).findings
    assert (finding.kind, finding.op) == ("NaN", "root")
    assert re.fullmatch(r"recipes\.cpp:\d+", finding.source)
    assert "f32sqrt" in finding.text
    assert "elementwise" in finding.codelet


def test_a_nan_that_the_model_discards_is_not_reported():
    x = np.array([4, -1, 9], np.float32)
    nodes = [node("Sqrt", "x", "r"), node("Where", "keep r x", "y")]
    assert checked_case(graph(nodes, "y", x=x, keep=x > 0)).findings == []
    assert checked_case(graph(nodes, "y", x=x, keep=x < 0)).findings[0].kind == "NaN"


@pytest.mark.parametrize(("value", "kinds"), [(31, []), (33, ["f16 overflow"])])
def test_overflow_in_a_matrix_product(value, kinds):
    x = np.full((16, 64), value, np.float32)  # 64 * 32 * 32 is just past 65504
    findings = checked_case(op("MatMul", x, x.T.copy()), precision="fp16").findings
    assert [(finding.kind, finding.op) for finding in findings] == [(k, "the_node") for k in kinds]


def test_infinities_that_cancel_in_the_amp():
    x = np.ones((16, 16), np.float32)
    w = x.copy()
    x[3, :2] = np.inf, -np.inf
    (finding,) = checked_case(op("MatMul", x, w), tiles=1).findings
    assert (finding.kind, "amp" in finding.text) == ("NaN", True)


@pytest.fixture
def small_network(rng):
    nodes = [
        node("Conv", "x w", "c", "conv", pads=[1, 1, 1, 1]),
        node("MaxPool", "c", "p", "pool", kernel_shape=[2, 2], strides=[2, 2]),
        node("Relu", "p", "r", "relu"),
        node("TopK", "r k", "y at", "top"),
    ]
    x, w = (rng.normal(size=s).astype(np.float32) for s in [(1, 3, 10, 10), (5, 3, 3, 3)])
    return graph(nodes, "y at", x=x, w=Const(w), k=ints(2))


def damaged(program, folder, pattern, replacement):
    """With every match in its listing replaced."""
    program.save(folder / "good.ipux")
    listing, count = re.subn(pattern, replacement, succeed("disasm", folder / "good.ipux").stdout)
    assert count > 0
    (folder / "bad.s").write_text(listing)
    succeed("asm", folder / "bad.s", "-o", folder / "bad.ipux")
    return ipusim.load(folder / "bad.ipux")


def test_our_source_lines_are_the_codelets_own(tmp_path, small_network):
    compile_case(small_network)[0].save(tmp_path / "a.ipux")
    files = set(re.findall(r'@ "(.+?)":\d+', succeed("disasm", tmp_path / "a.ipux").stdout))
    assert "amp.cpp" in files
    assert "builder.cpp" not in files
    assert files <= {path.name for path in (ROOT / "codegen").rglob("*")}


# Our codelets read ahead, so their reports wait until a value matters. These show that they come.
@pytest.mark.parametrize(
    ("kind", "pattern", "replacement"),
    [
        ("unwritten memory", r"st64step \$a\d:\d, \$m15, \$m\d+, 1\b(?=.*loop_body)", "nop"),
        ("race", r"get (\$m\d+), \$WSR", r"setzi \1, 0"),
        ("stray write", r"(st64step \$a\d:\d, \$m15, \$m\d+), 1\b(?=.*loop_body)", r"\1, -9"),
    ],
)
def test_a_damaged_codelet_is_reported(tmp_path, rng, kind, pattern, replacement):
    case = op("Add", *rng.normal(size=(2, 1000)).astype(np.float32))
    program, _ = compile_case(case)
    assert_clean(checked(program, case.inputs))
    bad = damaged(program, tmp_path, pattern, replacement)
    findings = checked(bad, case.inputs, threads=1).findings
    assert kind in [finding.kind for finding in findings]
    assert checked(bad, case.inputs, threads=2).findings == findings


def test_memory_that_another_variable_has_used_counts_as_unwritten(tmp_path, small_network):
    program, _ = compile_case(small_network, tiles=1)
    assert_clean(checked(program, small_network.inputs))
    bad = damaged(program, tmp_path, r"st64step \$a\d:\d, \$m15, \$m\d+, 1\b(?=.*loop_body)", "nop")
    findings = checked(bad, small_network.inputs).findings
    assert {(finding.kind, finding.op) for finding in findings} == {("unwritten memory", "top")}


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("replicas", [1, 2])
def test_training_is_clean(rng, dtype, replicas):
    nodes = [
        node("Conv", "x w", "c", strides=[2, 1]),
        node("BatchNormalization", "c g b m v", "n m1 v1", training_mode=1),
        node("MaxPool", "n", "p", kernel_shape=[2, 2]),
        node("Dropout", "p rate on", "d"),
        node("Conv", "d e", "f", group=5),
        node("AveragePool", "f", "a", kernel_shape=[1, 3]),
        node("Flatten", "a", "flat"),
        node("SoftmaxCrossEntropyLoss", "flat label", "loss"),
    ]
    shapes = {"w": (5, 3, 3, 3), "e": (5, 1, 1, 2), "g": 5, "b": 5, "m": 5, "v": 5}
    weights = {n: Const(rng.uniform(0.1, 0.3, s).astype(dtype)) for n, s in shapes.items()}
    x, label = rng.normal(size=(3, 3, 7, 9)).astype(dtype), np.arange(3)
    flags = {"rate": Const(np.float32(0.25)), "on": Const(np.bool_(True))}
    model = graph(nodes, "loss", x=x, label=label, **weights, **flags).model
    training = ipusim.Training("loss", hyperparameters={"learning_rate": 0.01, "momentum": 0.5})
    step = ipusim.Step(2, training=training, replicas=replicas)
    program = ipusim.compile(model, tiles=5, ipus=replicas, step=step)
    inputs = {"x": x, "label": label}
    inputs = {name: np.resize(inputs[name], kind.shape) for name, kind in program.inputs.items()}
    with ipusim.Device(program, check=True) as device:
        assert [device.run(inputs).findings for _ in range(2)] == [[], []]
