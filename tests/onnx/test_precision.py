"""--precision fp16"""

import numpy as np
import pytest
from onnx import TensorProto

from harness.command import assert_same_bits, check, refused, simulate
from harness.models import Const, graph, ints, node, op, subgraph
from harness.reference import onnxruntime_outputs


def rounded(x):
    return np.asarray(x).astype(np.float16).astype(np.float32)


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def scalar(value):
    return Const(np.float32(value))


def assert_close_in_half(case, roundings=4, excused=()):
    """Within a few f16 roundings of the largest f32 output."""
    (actual,) = simulate(case, excused=excused, precision="fp16").outputs
    (expected,) = onnxruntime_outputs(case)
    assert actual.dtype == np.float32
    np.testing.assert_allclose(actual, expected, 0, roundings * 2**-11 * abs(expected).max())
    return actual


def test_each_node_rounds_its_result(rng):
    a, b, c = normal(rng, 3, 500)
    nodes = [node("Mul", "a b", "p"), node("Add", "p c", "s"), node("Div", "s a", "y")]
    total = rounded(rounded(rounded(a) * rounded(b)) + rounded(c))
    case = graph(nodes, "s y", a=a, b=Const(b), c=c)
    check(case, total, rounded(total / rounded(a)), compare=assert_same_bits, precision="fp16")


def test_a_node_rounds_only_once():
    terms = [np.full(5, value, np.float32) for value in (2048, 1, 1, 1, 1)]
    check(op("Sum", *terms), np.full(5, 2052, np.float32), precision="fp16")
    check(op("Mean", *[terms[0] * 30] * 4), terms[0] * 30, precision="fp16")


def test_weights_take_half_the_room_and_fewer_cycles(rng):
    case = op("MatMul", normal(rng, 32, 512), Const(normal(rng, 512, 512)))
    assert_close_in_half(case)
    single, half = simulate(case), simulate(case, precision="fp16")
    assert half.tile_bytes.sum() < 0.7 * single.tile_bytes.sum()
    # The product alone: the op is also charged with widening the model's output.
    (widening,) = (s for s in half.profile["steps"] if s["name"] == "the_node/elementwise")
    assert half.op()["cycles"] - widening["cycles"] < 0.6 * single.op()["cycles"]


def test_attention_mask_of_the_lowest_float(rng):
    nodes = [
        node("Cast", "mask", "real", to=TensorProto.FLOAT),
        node("Sub", "one real", "hidden"),
        node("Mul", "hidden lowest", "bias"),
        node("Add", "scores bias", "masked"),
        node("Softmax", "masked", "y"),
    ]
    mask = np.arange(16) % 3 // 2
    constants = {"one": scalar(1), "lowest": scalar(np.finfo(np.float32).min)}
    case = graph(nodes, "y", mask=mask, scores=normal(rng, 8, 16), **constants)
    y = assert_close_in_half(case, excused=["f16 overflow"])  # the model's own: it saturates
    assert not y[:, mask == 0].any()


@pytest.mark.parametrize("factor", [1e7, 1e-9])
def test_constants_beyond_the_range_of_f16(rng, factor):
    nodes = [node("Mul", "x factor", "scaled"), node("Div", "scaled factor", "y")]
    for output in ("scaled", "y"):
        assert_close_in_half(graph(nodes, output, x=normal(rng, 99), factor=scalar(factor)))


@pytest.mark.parametrize("square", [node("Pow", "d two", "sq"), node("Mul", "d d", "sq")])
def test_decomposed_layer_norm_with_a_variance_beyond_f16(rng, square):
    nodes = [
        node("ReduceMean", "x last", "mean"),
        node("Sub", "x mean", "d"),
        square,
        node("ReduceMean", "sq last", "variance"),
        node("Add", "variance epsilon", "safe"),
        node("Sqrt", "safe", "deviation"),
        node("Div", "d deviation", "y"),
    ]
    x = normal(rng, 4, 64) * np.float32([[3000], [1], [2e-4], [0]])
    constants = {"last": ints(-1), "two": scalar(2), "epsilon": scalar(1e-12)}
    y = assert_close_in_half(graph(nodes, "y", x=x, **constants))
    assert_same_bits(y, rounded(y))


def test_batch_norm_is_folded_before_the_weights_are_narrowed(rng):
    nodes = [node("Conv", "x w", "c"), node("BatchNormalization", "c one zero zero variance", "y")]
    ones = np.ones(8, np.float32)
    weights = {
        "w": normal(rng, 8, 8, 3, 3) * 1e4,
        "one": ones,
        "zero": 0 * ones,
        "variance": 1e10 * ones,
    }
    constants = {name: Const(value) for name, value in weights.items()}
    assert_close_in_half(graph(nodes, "y", x=normal(rng, 1, 8, 6, 6), **constants))


def test_control_flow_and_integers(rng):
    x = normal(rng, 40)
    branches = {
        "then_branch": subgraph([node("Add", "x x", "t")], "", "t"),
        "else_branch": subgraph([], "", "x"),
    }
    nodes = [node("If", "c", "y", **branches), node("Add", "n n", "m")]
    case = graph(nodes, "y m", c=np.True_, x=x, n=np.int32(70001))
    check(case, 2 * rounded(x), np.int32(140002), precision="fp16")


def test_other_precisions_are_refused():
    refused(op("Relu", np.float32(1)), "'fp8'", "use fp16", precision="fp8")
