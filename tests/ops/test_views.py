import numpy as np
import pytest
from onnx import helper, numpy_helper

from harness.command import check, check_bits, refused
from harness.data import TILE_COUNTS, any_bits, any_values, random_shape, small_integers
from harness.models import Const, graph, ints, node, op


def random_factors(rng, count):
    shape = []
    for _ in range(rng.integers(0, 4)):
        shape.append(int(rng.choice([n for n in range(1, count + 1) if count % n == 0])))
        count //= shape[-1]
    return [*shape, count]


def random_views(rng, x, length):
    """Returns nodes from v0 to v<length>, their constants, and what they make of x."""
    nodes, constants = [], {}
    for i in range(length):
        source, result = f"v{i}", f"v{i + 1}"
        if i % 2 == 0:
            order = rng.permutation(x.ndim).tolist()
            nodes.append(node("Transpose", source, result, perm=order))
            x = x.transpose(order)
        elif rng.random() < 0.25:
            axis = int(rng.integers(x.ndim + 1))
            nodes.append(node("Flatten", source, result, axis=axis))
            x = x.reshape(int(np.prod(x.shape[:axis])), -1)
        else:
            x = x.reshape(random_factors(rng, x.size))
            constants[f"shape{i}"] = ints(*x.shape)
            nodes.append(node("Reshape", [source, f"shape{i}"], result))
    return nodes, constants, x


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("tiles", TILE_COUNTS)
def test_chain_of_views_keeps_every_bit(rng, tiles, dtype, seed):
    x = any_bits(rng, random_shape(rng, 4, 9), dtype)
    nodes, constants, y = random_views(rng, x, 5)
    check_bits(graph(nodes, "v5", v0=x, **constants), y, tiles=tiles)


@pytest.mark.parametrize("dtype", [np.int32, np.float16])
@pytest.mark.parametrize("tiles", TILE_COUNTS)
def test_views_between_ops(rng, tiles, dtype):
    x = small_integers(rng, random_shape(rng, 4, 9), dtype, 20)
    nodes, constants, viewed = random_views(rng, x * x, 5)
    other = small_integers(rng, viewed.shape, dtype, 20)
    nodes = [node("Mul", "x x", "v0"), *nodes, node("Add", "v5 other", "y")]
    check(graph(nodes, "y", x=x, other=other, **constants), viewed + other, tiles=tiles)


@pytest.mark.parametrize("dtype", [np.float16, np.int8, np.int64, np.bool_])
def test_views_of_inputs_and_of_constants(rng, dtype):
    x = any_values(rng, (3, 5, 7), dtype)
    nodes, constants, y = random_views(rng, x, 3)
    check_bits(graph(nodes, "v3", v0=x, **constants), y)
    check_bits(graph(nodes, "v3", v0=Const(x), **constants), y)


def test_reshape_forms(rng):
    x = any_values(rng, (2, 3, 4), np.float32)
    check(op("Reshape", x, ints(0, -1)))
    check(op("Reshape", x, np.int64([4, 0, 2])))
    check(op("Reshape", x[:1, :1, :1], ints()))
    check(op("Reshape", x[:0], ints(3, 0), allowzero=1))


def test_flatten_and_transpose_defaults(rng):
    x = any_values(rng, (2, 3, 4), np.float32)
    check(op("Flatten", x))
    check(op("Flatten", x, axis=-1))
    check(op("Transpose", x))


def test_shape_computed_from_an_input_in_64_bits(rng):
    nodes = [node("Add", "large offset", "shape"), node("Reshape", "x shape", "y")]
    x, large = any_values(rng, 6, np.float32), np.int64([2**40 + 2, 2**40 + 3])
    check(graph(nodes, "y", x=x, large=large, offset=ints(-(2**40))), x.reshape(2, 3))


def test_outputs_that_are_inputs_or_each_other(rng):
    x = any_values(rng, (3, 5), np.float16)
    nodes = [node("Relu", "x", "a"), node("Reshape", "a same", "b")]
    case = graph(nodes, "x a b", x=x, same=ints(3, 5), unused=np.float32([1]))
    check(case, x, np.maximum(x, 0), np.maximum(x, 0))


SPARSE = helper.make_sparse_tensor(
    numpy_helper.from_array(np.float32([5, 6])),
    numpy_helper.from_array(np.int64([[0, 1], [1, 2]])),
    [2, 3],
)


@pytest.mark.parametrize(
    ("attribute", "value", "expected"),
    [
        ("value", numpy_helper.from_array(np.float16([[1, 2, 3]])), np.float16([[1, 2, 3]])),
        ("value_float", 1.5, np.float32(1.5)),
        ("value_floats", [1.5, -2.0], np.float32([1.5, -2])),
        ("value_int", -7, np.int64(-7)),
        ("value_ints", [0, 9], np.int64([0, 9])),
        ("sparse_value", SPARSE, np.float32([[0, 5, 0], [0, 0, 6]])),
    ],
)
def test_constant(attribute, value, expected):
    check_bits(op("Constant", **{attribute: value}), expected)


@pytest.mark.parametrize(
    "dtype", ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]
)
def test_constant_stored_as_a_list(rng, dtype):
    x = any_values(rng, 5, dtype)
    tensor = helper.make_tensor("", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape, x)
    check_bits(op("Constant", value=tensor), x)


def test_bad_views():
    x = np.ones((2, 3), np.float32)
    refused(op("Reshape", x, ints(4, 2)), "the_node", "[2,3]", "[4,2]")
    refused(op("Reshape", x, ints(-1, -1)), "the_node", "more than one")
    refused(op("Reshape", x, ints(-1, 4)), "the_node", "[-1,4]")
    refused(op("Reshape", x, ints(1, 6, 0)), "the_node", "axis 2")
    refused(op("Reshape", x, ints(2**62, 2**62)), "the_node", "too large")
    refused(op("Transpose", x, perm=[0, 0]), "the_node", "permutation")
    refused(op("Flatten", x, axis=3), "the_node", "Axis 3")
