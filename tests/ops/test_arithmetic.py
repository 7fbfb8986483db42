import numpy as np
import pytest
import torch

from harness.command import assert_same_bits, check, refused, simulate
from harness.data import any_bits, any_values
from harness.models import Const, graph, ints, node, op

TILES = [1, 7, 1472]
FLOATS = [np.float32, np.float16]
SPECIAL = np.array([0, 1, 0.5, 2, 3, 2.5, 1e-20, 1e20, np.inf, np.nan], np.float32)
SPECIAL = np.concatenate([SPECIAL, -SPECIAL])

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def side_by_side(op_types, **operands):
    """Each op on the same operands, in one model."""
    names = " ".join(f"y{i}" for i in range(len(op_types)))
    nodes = [node(op_type, list(operands), f"y{i}") for i, op_type in enumerate(op_types)]
    return graph(nodes, names, **operands)


def check_all(functions, tiles=4, **operands):
    expected = [function(*operands.values()) for function in functions.values()]
    check(side_by_side(functions, **operands), *expected, tiles=tiles)


def normal_bits(rng, shape, dtype):
    """Any value but the denormals of f32, which tiles take for zero."""
    x = any_bits(rng, shape, dtype)
    return np.where(abs(x) < 2.0**-126, 0, x) if dtype == np.float32 else x


def assert_within_ulps(actual, exact, ulps, floor=2.0**-125):
    rounded = exact.astype(actual.dtype)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    unit = np.maximum(np.spacing(abs(rounded[finite])), floor)
    assert (abs(actual[finite] - exact[finite]) / unit).max() <= ulps


def in_torch(function):
    return lambda *xs: function(*map(torch.from_numpy, xs)).numpy()


def assert_accurate(op_type, function, ulps, *operands, **settings):
    (actual,) = simulate(op(op_type, *operands)).outputs
    wide = [getattr(x, "value", x).astype(np.float64) for x in operands]
    assert_within_ulps(actual, function(*wide), ulps, **settings)


COMPARISONS = {
    "Equal": np.equal,
    "Less": np.less,
    "Greater": np.greater,
    "LessOrEqual": np.less_equal,
    "GreaterOrEqual": np.greater_equal,
}


@pytest.mark.parametrize("dtype", [*FLOATS, np.int32, np.uint32, np.int8])
@pytest.mark.parametrize("tiles", TILES)
def test_exact_ops(rng, tiles, dtype):
    a, b = normal_bits(rng, (2, 1001), dtype)
    check_all({**COMPARISONS, "Min": np.minimum, "Max": np.maximum}, tiles, a=a, b=b)
    check_all({"Neg": np.negative, "Abs": np.abs, "Sign": np.sign}, tiles, a=a)


@pytest.mark.parametrize("dtype", FLOATS)
def test_rounding_and_classes(rng, dtype):
    x = np.concatenate([normal_bits(rng, 501, dtype), np.arange(-9, 9, 0.25, dtype)])
    rounding = {"Floor": np.floor, "Ceil": np.ceil, "Round": np.rint, "Sqrt": np.sqrt}
    check_all({**rounding, "IsNaN": np.isnan, "IsInf": np.isinf}, x=x)
    check(op("IsInf", x, detect_positive=0), x == -np.inf)


@pytest.mark.parametrize("dtype", FLOATS)
def test_subtraction_and_division_broadcast(rng, dtype):
    a, b = any_values(rng, (5, 1, 7), dtype), any_values(rng, (3, 7), dtype)
    check_all({"Sub": np.subtract, "Div": np.divide}, a=a, b=b)


def test_logic(rng):
    a, b = any_values(rng, (2, 99), np.bool_)
    check_all({"And": np.logical_and, "Or": np.logical_or, "Xor": np.logical_xor}, a=a, b=b)
    check(op("Not", a), ~a)


@pytest.mark.parametrize("dtype", [*FLOATS, np.int32])
@pytest.mark.parametrize("compared", [*FLOATS, np.int32])
def test_where_keeps_every_bit(rng, dtype, compared):
    a, b = any_bits(rng, (2, 203), dtype)
    p, q = any_values(rng, (2, 203), compared)
    nodes = [node("Less", "p q", "c"), node("Where", "c a b", "y")]
    (y,) = simulate(graph(nodes, "y", a=a, b=b, p=p, q=q)).outputs
    assert_same_bits(y, np.where(p < q, a, b))


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int8, np.uint16])
def test_integer_division(rng, dtype):
    a, b = any_bits(rng, (2, 20001), dtype)
    b >>= rng.integers(0, 8 * b.itemsize, b.shape).astype(dtype)
    a[::3] = (a // b * b - rng.integers(0, 2, a.shape).astype(dtype))[::3]
    quotient = np.where(b == 0, 0, np.trunc(a / b)).astype(np.int64).astype(dtype)
    check_all({"Div": lambda *_: quotient, "Mod": np.mod, "Fmod": np.fmod}, a=a, b=b)


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_remainders_are_exact(rng, dtype):
    a, b = normal_bits(rng, (2, 5001), dtype)
    b[abs(b) < 1e-30] = 0
    check_all({"Fmod": np.fmod, "Remainder": np.remainder}, a=a, b=b)


@pytest.mark.parametrize(
    ("op_type", "function", "ulps"),
    [
        ("Exp", np.exp, 1),
        ("Log", np.log, 1),
        ("Tanh", np.tanh, 1),
        ("Reciprocal", np.reciprocal, 1),
        ("Sigmoid", in_torch(torch.sigmoid), 1),
        ("Sin", np.sin, 3),
        ("Cos", np.cos, 3),
        ("Erf", in_torch(torch.erf), 4),
        ("Expm1", np.expm1, 3),
        ("Log1p", np.log1p, 3),
        ("Softplus", lambda x: np.logaddexp(x, 0), 3),
    ],
)
def test_functions_are_accurate_everywhere(rng, op_type, function, ulps):
    near_roots = np.arange(1, 999) * np.pi / 2
    x = [normal_bits(rng, 4000, np.float32), rng.standard_normal(4000) * 2, near_roots]
    assert_accurate(op_type, function, ulps, np.concatenate(x).astype(np.float32))
    halves = any_values(rng, 301, np.float16)
    assert_accurate(op_type, function, 0.501, halves)


@pytest.mark.parametrize(("op_type", "function"), [("Pow", np.power), ("Atan2", np.arctan2)])
def test_special_cases_of_two_operands(op_type, function):
    assert_accurate(op_type, function, 3, SPECIAL[:, None], SPECIAL)


def test_atan2(rng):
    assert_accurate("Atan2", np.arctan2, 3, *any_values(rng, (2, 5001), np.float32))


def test_pow_is_accurate_for_large_results(rng):
    x = np.exp(rng.uniform(-1, 1, 9001) * rng.choice([1e-4, 0.4, 3, 80], 9001)).astype(np.float32)
    y = (rng.uniform(-85, 85, x.shape) / np.log(x)).astype(np.float32)
    assert_accurate("Pow", np.power, 8, x, y)


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, -1, -2, 0.5, -0.5, 1.5])
def test_constant_exponents(exponent):
    def c_pow(x, y):  # for a lone exponent of 0.5, NumPy takes a square root, and loses -inf
        return np.power(x, np.full_like(x, y))

    assert_accurate("Pow", c_pow, 3, SPECIAL, Const(np.full(1, exponent, np.float32)))


@pytest.mark.parametrize("exponent_type", [np.int32, np.float32])
def test_integer_powers_are_exact(exponent_type):
    x, y = np.arange(-9, 10, dtype=np.int32)[:, None], np.arange(10, dtype=np.int32)
    check(op("Pow", x, y.astype(exponent_type)), x**y)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize(
    ("op_type", "attributes"),
    [
        ("LeakyRelu", {"alpha": 0.3}),
        ("Elu", {"alpha": 2.0}),
        ("Selu", {}),
        ("HardSigmoid", {"alpha": 0.4, "beta": 0.3}),
        ("HardSwish", {}),
        ("Gelu", {}),
        ("Gelu", {"approximate": "tanh"}),
        ("Clip", {"opset": 6, "min": -1.0}),
        ("Softmax", {}),
        ("Softmax", {"axis": 0}),
        ("Softmax", {"opset": 11}),
        ("LogSoftmax", {"axis": 1}),
    ],
)
@pytest.mark.parametrize("tiles", TILES)
def test_activations(rng, tiles, op_type, attributes):
    x = any_values(rng, (3, 11, 37), np.float32) * 4
    check(op(op_type, x, **attributes), compare=assert_close, tiles=tiles)


def test_ops_with_several_inputs(rng):
    x, row, column = (any_values(rng, shape, np.float32) for shape in [(5, 7), 7, (5, 1)])
    check(side_by_side(["Sum", "Mean", "Min"], x=x, row=row, column=column), compare=assert_close)
    check(op("PRelu", x, row))
    check(op("PRelu", x, np.float32([0.5]), opset=6), np.where(x > 0, x, x / 2))
    check(op("Clip", x, None, np.float32(0.5)))
    check(op("CastLike", x, np.zeros(1, np.float16)), x.astype(np.float16))
    check(op("ScaledAdd", x, row, scale0=2.0, scale1=0.25), 2 * x + row / 4)
    check(op("Scale", x, scale=3.0), 3 * x)


@pytest.mark.parametrize("masking", [("Add", "x mask"), ("Where", "keep x mask")])
def test_f16_attention_masks(rng, masking):
    x, keep = any_values(rng, (9, 9), np.float16), np.tri(9, dtype=bool)
    mask = np.where(keep, 0, -np.inf).astype(np.float16)
    nodes = [node(*masking, "masked"), node("Softmax", "masked", "y")]
    # To f16 arithmetic, adding -inf is an overflow.
    excused = ["f16 overflow"] if masking[0] == "Add" else []
    (y,) = simulate(graph(nodes, "y", x=x, keep=keep, mask=mask), excused=excused).outputs
    assert_within_ulps(y, torch.from_numpy(x + mask).double().softmax(1).numpy(), 0.501)
    assert not y[~keep].any()


@pytest.mark.parametrize("dtype", [*FLOATS, np.int32, np.uint8])
def test_folding_gives_the_bits_of_the_tiles(rng, dtype):
    a, b = any_bits(rng, (2, 1001), dtype)
    unary = ["Neg", "Abs", "Sign"]
    if dtype in FLOATS:
        unary += ["Sqrt", "Reciprocal", "Floor", "Ceil", "Round", "Sin"]
    binary = ["Sub", "Div", "Min", "Fmod", *COMPARISONS]
    for op_types, operands in [(unary, {"a": a}), (binary, {"a": a, "b": b})]:
        computed = simulate(side_by_side(op_types, **operands))
        folded = simulate(side_by_side(op_types, **{k: Const(x) for k, x in operands.items()}))
        assert folded.profile["flops"] == 0
        for one, other in zip(folded.outputs, computed.outputs, strict=True):
            assert_same_bits(one, other)


def test_shape_arithmetic_folds_in_64_bits():
    nodes = [node("Sub", "big small", "d"), node("Div", "d unit", "q"), node("Mod", "d unit", "r")]
    case = graph(nodes, "q r", big=ints(7 << 40), small=ints(1), unit=ints(1 << 30))
    check(case, np.array([(7 << 10) - 1]), np.array([(1 << 30) - 1]))


def test_bad_operands_are_refused():
    x, n = np.ones(3, np.float32), np.ones(3, np.int32)
    refused(op("Exp", n), "the_node", "floats")
    refused(op("And", n, n), "bools")
    refused(op("Where", n, x, x), "condition")
    refused(op("Sum", x, x.astype(np.float16)), "one type")
    refused(op("Clip", x, x), "one value")
    refused(op("Gelu", x, approximate="fast"), "fast")
    refused(op("Scale", n, scale=0.5), "whole")
