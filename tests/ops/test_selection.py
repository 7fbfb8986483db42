import numpy as np
import pytest

from harness import reference
from harness.command import check, check_bits, refused
from harness.data import (
    EDGE_TILE_COUNTS,
    MACHINES,
    any_bits,
    any_values,
    random_shape,
    small_integers,
)
from harness.models import graph, ints, median, node, op, top_k

TYPES = [np.float32, np.float16, np.int32, np.uint32]
NAN, INF = np.nan, np.inf


def check_top_k(x, k, tiles=4, target="mk2", **attributes):
    expected = reference.top_k(x, k, **attributes)
    return check_bits(top_k(x, k, **attributes), *expected, tiles=tiles, target=target)


def check_median(x, tiles=4, target="mk2", **attributes):
    expected = reference.median(x, **attributes)
    return check_bits(median(x, **attributes), *expected, tiles=tiles, target=target)


def random_tensor(rng, draw, dtype):
    rank = int(rng.integers(1, 5))
    return draw(rng, random_shape(rng, rank, [3000, 90, 20, 9][rank - 1]), dtype)


@pytest.mark.parametrize("draw", [small_integers, any_bits])
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("target", "tiles"), MACHINES)
def test_random_top_k(rng, target, tiles, dtype, draw):
    x = random_tensor(rng, draw, dtype)
    axis = int(rng.integers(-x.ndim, x.ndim))
    k = int(rng.integers(1, min(x.shape[axis], rng.choice([4, 40, 3000])) + 1))
    largest, in_order = rng.integers(0, 2, 2).tolist()
    check_top_k(x, k, tiles, target, axis=axis, largest=largest, sorted=in_order)


@pytest.mark.parametrize("draw", [small_integers, any_values])
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("target", "tiles"), MACHINES)
def test_random_median(rng, target, tiles, dtype, draw):
    x = random_tensor(rng, draw, dtype)
    axes = rng.permutation(x.ndim)[: rng.integers(1, x.ndim + 1)]
    axes = (axes - x.ndim * rng.integers(0, 2, len(axes))).tolist()
    check_median(x, tiles, target, axes=axes, keepdims=int(rng.integers(2)))


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(200, 5), (2, 4001)], ids=str)
def test_median_of_awkward_values(rng, shape, dtype):
    x = any_bits(rng, shape, dtype)
    x[0][np.isnan(x[0])] = 0
    check_median(x, 64, axes=[1])


@pytest.mark.parametrize("order", ["ascending", "descending", "equal"])
@pytest.mark.parametrize("tiles", [4, 1472])
def test_ordered_data(tiles, order):
    x = np.arange(30_001, dtype=np.float32) * {"ascending": 1, "descending": -1, "equal": 0}[order]
    check_top_k(x, 70, tiles)
    check_median(x, tiles)


@pytest.mark.parametrize("in_order", [0, 1])
@pytest.mark.parametrize("tiles", EDGE_TILE_COUNTS)
def test_k_is_the_whole_row(rng, tiles, in_order):
    check_top_k(small_integers(rng, (2, 1501), np.float16, 200), 1501, tiles, sorted=in_order)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.int64, np.uint64, np.float64])
def test_widened_and_narrowed_types(rng, dtype):
    x = any_values(rng, (3, 50), dtype)
    check_top_k(x, 7)
    check_median(x, axes=[1])


@pytest.mark.parametrize("tiles", EDGE_TILE_COUNTS)
@pytest.mark.parametrize(
    ("x", "largest", "indices"),
    [
        (np.float32([0, 2, 1, 2, 2]), 1, [1, 3]),
        (np.uint32([0, 1, 3]), 1, [2]),
        (np.int32([-2147483648, 0]), 0, [0]),
        (np.float32([1, NAN, INF, -3]), 1, [1, 2]),
        (np.float32([1, NAN, INF, -3]), 0, [3, 0]),
        (np.float16([-0.0, 0.0, -0.0, -1]), 1, [0, 1, 2]),
        (np.float32([0, 1e-45, -1e-45, 3e-45]), 1, [3, 1, 0]),
        (np.float32([1, 2]), 1, []),
    ],
)
def test_top_k_edge_cases(x, largest, indices, tiles):
    indices = np.array(indices, np.int64)
    check_bits(top_k(x, len(indices), largest=largest), x[indices], indices, tiles=tiles)


@pytest.mark.parametrize("tiles", EDGE_TILE_COUNTS)
@pytest.mark.parametrize(
    ("x", "index"), [([4, 1, 3, 2], 3), ([10, NAN, 11, 12], 1), ([1, NAN, NAN], 1), ([7], 0)]
)
def test_median_edge_cases(x, index, tiles):
    check_bits(
        median(np.float32(x), keepdims=0), np.float32(x[index]), np.int32(index), tiles=tiles
    )


def test_median_over_no_axes(rng):
    x = any_values(rng, (3, 5), np.float32)
    check_bits(median(x, axes=[]), x, np.zeros((3, 5), np.int32))
    check_bits(median(np.float32(3)), np.float32(3), np.int32(0))


def test_no_rows():
    x = np.zeros((0, 5), np.float32)
    check(top_k(x, 2), x[:, :2], np.zeros((0, 2), np.int64))
    check(median(x, axes=[1]), x[:, :1], np.zeros((0, 1), np.int32))


def test_top_k_in_older_opsets_and_with_k_as_an_input(rng):
    x = any_values(rng, (6, 9), np.float32)
    check(op("TopK", x, outputs=2, opset=9, k=3, axis=0))
    check(op("TopK", x, ints(3), outputs=2, opset=10))
    check(op("TopK", x, np.int64([4]), outputs=2))


def test_selection_feeds_other_ops(rng):
    nodes = [
        node("TopK", "x k", "best where", axis=0),
        node("Add", "where where", "doubled"),
        node("TopK", "best k", "unused y", largest=0),
    ]
    check(graph(nodes, "doubled y", x=any_values(rng, (30, 11), np.float32), k=ints(5)), tiles=7)


def assert_spread_over_the_chip(result, x):
    held = result.tile_bytes
    assert result.op()["tiles"] >= 0.9 * 1472
    assert (held >= x.nbytes / 1472 / 2).sum() >= 0.9 * 1472
    assert held.max() <= 2 * held.mean()


def test_top_100_of_a_row_longer_than_a_tile(rng):
    x = any_values(rng, 2**20, np.float32)
    assert_spread_over_the_chip(check_top_k(x, 100, 1472), x)


def test_median_of_a_row_longer_than_a_tile(rng):
    x = any_values(rng, 2**22, np.float32)
    assert_spread_over_the_chip(check_median(x, 1472), x)


def test_many_short_rows(rng):
    x = any_values(rng, (20 * 1472, 17), np.float32)
    assert_spread_over_the_chip(check_top_k(x, 3, 1472), x)
    assert_spread_over_the_chip(check_median(x, 1472, axes=[1]), x)


def test_bad_selections():
    x = np.float32([1, 2])
    refused(top_k(x, -1), "the_node", "k is -1")
    refused(top_k(x, 3), "the_node", "Cannot take top-3 on dim of size 2")
    refused(top_k(x, 1, axis=1), "the_node", "Axis 1")
    refused(top_k(x > 1, 1), "the_node", "bool")
    refused(op("TopK", x, ints(1, 1), outputs=2), "the_node", "one number")
    refused(median(x[:0]), "the_node", "no elements")
    refused(median(x, axes=[0, -1]), "the_node", "twice")
