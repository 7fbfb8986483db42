import numpy as np
import pytest
from onnx import TensorProto, helper

import ipusim
import ipusim.backend
from harness import command
from harness.command import ROOT, assert_refusal, assert_same_bits, succeed, write_case
from harness.models import Const, graph, node, subgraph
from harness.poplar import each_word, run, typed_add

SOFTSHRINK = ROOT / "examples" / "custom_op" / "softshrink.s"
X = np.linspace(-2, 2, 301, dtype=np.float32)
SOURCES = {
    "Plus": each_word(typed_add("$a0", "$a1"), "in0", "in1"),
    "Shift": each_word("ld32 $a1, $mvertex_base, $mzero, by\n" + typed_add("$a0", "$a1"), "in0"),
    "ToFloat": each_word("f32fromi32 $a0, $a0", "in0"),
    "Fma": each_word("f32mul $a0, $a0, $a1; f32add $a0, $a0, $a2", "in0", "in1", "in2"),
    "Softshrink": SOFTSHRINK.read_text(),
}


def custom(op_type, inputs, output, domain="com.example", **attributes):
    return helper.make_node(op_type, inputs.split(), [output], output, domain=domain, **attributes)


def model(nodes, **operands):
    case = graph(nodes, "y", **operands)
    case.model.opset_import.extend(helper.make_opsetid(name, 3) for name in ("com.example", "two"))
    return case


@pytest.fixture
def files(tmp_path):
    for op_type, source in SOURCES.items():
        (tmp_path / f"{op_type}.s").write_text(source)
    return lambda *op_types: {op_type: tmp_path / f"{op_type}.s" for op_type in op_types}


def result(case, codelets, tiles=5, **settings):
    program = ipusim.compile(case.model, tiles=tiles, codelets=codelets, **settings)
    return run(program, **case.inputs).outputs["y"]


@pytest.mark.parametrize("dtype", ["f4", "f2", "i4", "u4", "i8", "u1", "i2"])
@pytest.mark.parametrize(
    "shapes", [[(), ()], [(301,), (301,)], [(7, 1, 5), (9, 1)], [(), (3, 67)], [(0, 3), (3,)]]
)
def test_types_and_broadcasts(rng, files, dtype, shapes):
    a, b = (np.asarray(rng.integers(0, 250, shape), dtype) for shape in shapes)
    case = model([custom("Plus", "a b", "y")], a=a, b=b)
    assert_same_bits(result(case, files("Plus")), np.add(a, b))


def test_between_other_ops_with_views_and_constants(rng, files):
    x, w = (rng.integers(-3, 4, shape).astype(np.float32) for shape in [(33, 20), (20, 17)])
    c = np.arange(33, dtype=np.float32)
    nodes = [
        node("MatMul", "x w", "product"),
        node("Transpose", "product", "turned"),
        custom("Shift", "c", "shifted", by=0.5),
        node("Neg", "turned", "negated"),
        custom("Fma", "turned negated shifted", "fused"),
        custom("Shift", "fused", "again", by=-4.0),
        node("Relu", "again", "y"),
    ]
    case = model(nodes, x=x, w=Const(w), c=Const(c))
    expected = np.maximum(c + 0.5 - (x @ w).T ** 2 - 4, 0)
    np.testing.assert_array_equal(result(case, files("Shift", "Fma")), expected, strict=True)


def test_integer_attributes_and_another_result_type(files):
    x = np.arange(50, dtype=np.int32)
    nodes = [custom("Shift", "x", "a", by=-7), custom("ToFloat", "a", "y", to=TensorProto.FLOAT)]
    assert_same_bits(result(model(nodes, x=x), files("Shift", "ToFloat")), np.float32(x - 7))


def test_attributes_that_the_codelet_never_names_are_logged(files, tmp_path, monkeypatch):
    monkeypatch.setenv("POPLIBS_LOG_LEVEL", "WARN")
    monkeypatch.setenv("POPLIBS_LOG_DEST", str(tmp_path / "log"))
    case = model([custom("Shift", "x", "y", axis=1, by=2.0, scale=3.0)], x=X)
    assert_same_bits(result(case, files("Shift")), X + 2)
    (line,) = (tmp_path / "log").read_text().splitlines()
    assert "node 'y'" in line
    assert "Shift.s never names 'axis', 'scale'" in line


def test_a_domain_tells_ops_of_one_type_apart(files):
    nodes = [custom("Op", "x x", "a"), custom("Op", "a", "y", domain="two", by=1.0)]
    codelets = {"Op": files("Plus")["Plus"], "two::Op": files("Shift")["Shift"]}
    assert_same_bits(result(model(nodes, x=X), codelets), X + X + 1)


def test_in_a_loop(files):
    body = subgraph([custom("Plus", "sum x", "next")], "trip go sum", "go next")
    case = model([node("Loop", ["n", "", "x"], "y", body=body)], n=Const(np.int64(2)), x=X)
    assert_same_bits(result(case, files("Plus")), X + X + X)


def test_on_two_chips(files):
    nodes = [custom("Plus", "x x", "a", __ipu_number=0), custom("Plus", "a x", "y", __ipu_number=1)]
    assert_same_bits(result(model(nodes, x=X), files("Plus"), ipus=2), X + X + X)


def softshrink(x, lambd):
    return np.where(abs(x) > lambd, x - np.sign(x) * np.float32(lambd), 0)


def test_half_precision_leaves_the_codelet_its_f32(files):
    x = np.arange(-40, 40, dtype=np.float32) / 8
    nodes = [
        node("Neg", "x", "a"),
        custom("Softshrink", "a", "b", lambd=0.5),
        node("Neg", "b", "y"),
    ]
    actual = result(model(nodes, x=x), files("Softshrink"), precision="fp16")
    np.testing.assert_array_equal(actual, softshrink(x, 0.5), strict=True)


def test_training_may_come_after_it_but_not_go_through_it(files):
    def compile_with(*nodes):
        case = model([*nodes, node("ReduceSum", "b", "y", keepdims=0)], x=X, w=Const(0 * X))
        step = ipusim.Step(training=ipusim.Training("y", hyperparameters={"learning_rate": 1}))
        return ipusim.compile(case.model, tiles=2, step=step, codelets=files("Plus"))

    with ipusim.Device(compile_with(custom("Plus", "x x", "a"), node("Mul", "a w", "b"))) as device:
        device.run({"x": X})
        np.testing.assert_array_equal(device.read_variable("w"), -2 * X)
    with pytest.raises(ipusim.Error, match=r"cannot train through node 'b' \(Plus\)"):
        compile_with(custom("Plus", "x w", "b"))


def test_the_command(tmp_path):
    case = model([custom("Softshrink", "x", "y", lambd=0.25)], x=X)
    arguments, flag = write_case(case, tmp_path), ["--codelet", f"Softshrink={SOFTSHRINK}"]
    succeed(*arguments, *flag, "--output-dir", "direct", cwd=tmp_path)
    succeed("compile", "model.onnx", "--tiles", 3, *flag, "-o", "p.ipux", cwd=tmp_path)
    succeed("run", "p.ipux", "--input", "x=x.npy", "--output-dir", "saved", cwd=tmp_path)
    for folder in ("direct", "saved"):
        np.testing.assert_array_equal(np.load(tmp_path / folder / "y.npy"), softshrink(X, 0.25))

    def refused(*arguments):
        return command.ipusim("run", *arguments, cwd=tmp_path)

    assert_refusal(refused("p.ipux", *flag), "--codelet cannot change")
    assert_refusal(refused("model.onnx"), "com.example::Softshrink", "--codelet TYPE=FILE.s")
    assert_refusal(refused("model.onnx", *flag, "--codelet", "Relu=a.s"), "'Relu'", "Softshrink")
    assert_refusal(refused("model.onnx", "--codelet", "a.s"), "TYPE=FILE.s")
    assert_refusal(command.ipusim(*arguments, "--codelet", "Softshrink=none.s"), "none.s")


@pytest.mark.parametrize(
    ("inputs", "attributes", "words"),
    [
        ("x", {}, r"(?s)softshrink\.s:\d+:\d+: .*lambd.*node 'y'"),
        ("x", {"lambd": 1}, "a float lambd"),
        ("half", {"lambd": 1.0}, r"(?s)takes an f32 tensor.*f16 in0"),
        ("x", {"lambd": "one"}, "node 'y'.*'lambd' must be a float or an integer"),
        ("x", {"lambd": [1.0, 2.0]}, "'lambd' must be one value"),
        ("x", {"lambd": 2**31}, "'lambd' is 2147483648, .* i32"),
        ("x", {"lambd": 2**40}, "does not fit in 32 bits"),
        ("x", {"lambd": 1.0, "out": 1}, "'out' a second time"),
        ("x short", {"lambd": 1.0}, "node 'y'.*broadcast"),
        ("", {"lambd": 1.0}, "input 0 is missing"),
    ],
)
def test_mistakes_in_the_node(inputs, attributes, words):
    nodes = [custom("Softshrink", inputs, "y", **attributes)]
    case = model(nodes, x=X, half=np.float16(X), short=X[:2])
    with pytest.raises(ipusim.Error, match=words):
        result(case, {"Softshrink": SOFTSHRINK})


def test_the_package_refuses_a_missing_codelet_and_a_needless_one():
    case = model([custom("Softshrink", "x", "y", lambd=0.25)], x=X)
    assert not ipusim.backend.is_compatible(case.model)
    assert ipusim.infer_types(case.model, codelets={"Softshrink": SOFTSHRINK})["y"].shape == X.shape
    with pytest.raises(ipusim.Error, match="codelets="):
        ipusim.compile(case.model)
    with pytest.raises(ipusim.Error, match="codelets must be a dict"):
        ipusim.compile(case.model, codelets=[SOFTSHRINK])
    with pytest.raises(ipusim.Error, match="no custom op would use the codelet for 'Relu'"):
        result(model([node("Relu", "x", "y")], x=X), {"Relu": SOFTSHRINK})
