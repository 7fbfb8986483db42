import numpy as np
import pytest
from onnx import TensorProto

from harness.command import assert_same_bits, check, refused, simulate
from harness.data import EDGE_TILE_COUNTS, TILE_COUNTS, any_bits, any_values, small_integers
from harness.models import Const, graph, node, onnx_type, op

DEVICE_NUMBERS = [np.float32, np.float16, np.int32, np.uint32]
NARROW_INTEGERS = [np.int8, np.uint8, np.int16, np.uint16]
WIDE_NUMBERS = [np.float64, np.int64, np.uint64]
ALL_TYPES = [*DEVICE_NUMBERS, *NARROW_INTEGERS, *WIDE_NUMBERS, np.bool_]


def add_mul_relu(a, b):
    nodes = [node("Add", "a b", "sum"), node("Mul", "a b", "product"), node("Relu", "a", "relu")]
    return graph(nodes, "sum product relu", a=a, b=b)


def check_arithmetic(a, b, **machine):
    with np.errstate(over="ignore"):
        check(add_mul_relu(a, b), a + b, a * b, np.maximum(a, a.dtype.type(0)), **machine)


def casts(x, types):
    names = [f"as_{np.dtype(dtype).name}" for dtype in types]
    nodes = [node("Cast", "x", name, to=onnx_type(t)) for name, t in zip(names, types, strict=True)]
    return graph(nodes, " ".join(names), x=x)


@pytest.mark.parametrize("dtype", DEVICE_NUMBERS)
@pytest.mark.parametrize("tiles", TILE_COUNTS)
def test_arithmetic(rng, tiles, dtype):
    check_arithmetic(*(any_values(rng, (3, 37, 41), dtype) for _ in range(2)), tiles=tiles)


@pytest.mark.parametrize("dtype", NARROW_INTEGERS)
def test_narrow_integers_wrap(rng, dtype):
    check_arithmetic(*(any_values(rng, 301, dtype) for _ in range(2)))


@pytest.mark.parametrize("dtype", WIDE_NUMBERS)
def test_wide_types_are_narrowed_and_keep_their_declared_type(rng, dtype):
    check_arithmetic(*(small_integers(rng, 33, dtype, 1000) for _ in range(2)))


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("tiles", [1, 7])
@pytest.mark.parametrize(
    "shapes",
    [
        ((), ()),
        ((1,), (1,)),
        ((5, 3), ()),
        ((), (7,)),
        ((9, 7), (7,)),
        ((9, 7), (9, 1)),
        ((13, 1), (1, 11)),
        ((2, 5, 7, 3), (5, 1, 1)),
        ((3, 1, 5, 1), (7, 1, 3)),
        ((0, 3), (1, 3)),
    ],
    ids=str,
)
def test_broadcasting(rng, shapes, tiles, dtype):
    check_arithmetic(*(any_values(rng, shape, dtype) for shape in shapes), tiles=tiles)


@pytest.mark.parametrize("dtype", DEVICE_NUMBERS)
@pytest.mark.parametrize("shape", [(), (45,), (31, 1)], ids=str)
def test_constant_operand(rng, shape, dtype):
    x, c = any_values(rng, (31, 45), dtype), any_values(rng, shape, dtype)
    nodes = [node("Mul", "c x", "product"), node("Add", "product c", "y")]
    check(graph(nodes, "y", x=x, c=Const(c)), c * x + c, tiles=64)


def test_opset_6_broadcasts_along_an_axis(rng):
    a, b = any_values(rng, (2, 3, 4), np.float32), any_values(rng, 3, np.float32)
    check(op("Add", a, b, opset=6, broadcast=1, axis=1), a + b[:, None])
    refused(op("Add", a, b, opset=6), "the_node", "broadcast")


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_relu_keeps_nan(dtype):
    check(op("Relu", dtype([np.nan, -np.nan, -1, 2, -np.inf])), dtype([np.nan, np.nan, 0, 2, 0]))


@pytest.mark.parametrize("tiles", EDGE_TILE_COUNTS)
def test_half_is_really_half(tiles):
    nodes = [node("Add", "a b", "sum"), node("Add", "sum c", "y")]
    a, b, c = np.float16([[2048], [1], [-2048]])
    check(graph(nodes, "y", a=a, b=b, c=c), np.float16([0]), tiles=tiles)


def test_half_saturates_but_a_cast_keeps_infinity():
    large = np.float16([60000, -60000])
    check(op("Add", large, large), np.float16([65504, -65504]))
    x = np.float32([1e6, -1e6, np.inf, -np.inf, np.nan])
    check(op("Cast", x, to=TensorProto.FLOAT16), np.float16([65504, -65504, *x[2:]]))


def test_float_denormals_flush():
    check(op("Mul", np.float32([1e-40, 1e-20]), np.float32([1e10, 1e-20])), np.float32([0, 0]))


@pytest.mark.parametrize("dtype", ALL_TYPES)
def test_cast_to_every_type(rng, dtype):
    x = (rng.random((3, 11)) * 100 * rng.integers(0, 2, (3, 11))).astype(np.float32).astype(dtype)
    check(casts(x, ALL_TYPES), *(x.astype(to) for to in ALL_TYPES))


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int16, np.uint8])
def test_integer_casts_wrap_and_round(rng, dtype):
    x = any_values(rng, 999, dtype)
    types = [*NARROW_INTEGERS, np.int32, np.uint32, np.float32, np.bool_]
    check(casts(x, types), *(x.astype(to) for to in types))


def test_casts_to_integers_truncate():
    check(op("Cast", np.float32([-2.7, -0.5, 0.5, 1.5, 2.7, 2e9]), to=TensorProto.INT32))
    x = np.float32([0.9, 2.5, 3e9, 4294967040])
    check(op("Cast", x, to=TensorProto.UINT32), x.astype(np.uint32))


def test_every_half_survives_a_trip_through_float():
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    nodes = [
        node("Cast", "x", "wide", to=TensorProto.FLOAT),
        node("Cast", "wide", "y", to=TensorProto.FLOAT16),
    ]
    check(graph(nodes, "wide y", x=x), x.astype(np.float32), x, tiles=7)


def assert_folds_to_what_tiles_compute(folded, computed):
    folded, computed = simulate(folded), simulate(computed)
    assert folded.profile["flops"] == 0
    for one, other in zip(folded.outputs, computed.outputs, strict=True):
        assert_same_bits(one, other)


@pytest.mark.parametrize("dtype", [*DEVICE_NUMBERS, np.int8])
def test_folded_arithmetic_has_the_tiles_bits(rng, dtype):
    a, b = (any_bits(rng, 3001, dtype) for _ in range(2))
    assert_folds_to_what_tiles_compute(add_mul_relu(Const(a), Const(b)), add_mul_relu(a, b))


@pytest.mark.parametrize("dtype", DEVICE_NUMBERS)
def test_folded_casts_have_the_tiles_bits(rng, dtype):
    x = any_bits(rng, 3001, dtype)
    types = [*DEVICE_NUMBERS, *NARROW_INTEGERS, np.bool_]
    assert_folds_to_what_tiles_compute(casts(Const(x), types), casts(x, types))


def test_bad_operands():
    x = np.ones((2, 3), np.float32)
    refused(op("Add", x, x.T), "the_node", "[2,3]", "[3,2]", "broadcast")
    refused(op("Mul", x, np.int32(x)), "the_node", "f32", "i32")
    refused(op("Add", x > 0, x > 0), "the_node", "bool")
    refused(op("Add", x), "the_node", "missing")
    refused(op("Relu", x, x), "the_node", "x1")
    refused(op("Cast", x, to=TensorProto.BFLOAT16), "the_node", "BFLOAT16")


def test_integers_that_do_not_fit():
    small, large = np.int64([1]), np.int64([2**31])
    refused(op("Add", small, large), "x1", "2147483648")
    refused(op("Add", small, Const(large)), "x1", "2147483648")
