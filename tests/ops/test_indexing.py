import tempfile
from pathlib import Path

import numpy as np
import pytest

from harness.command import check, check_bits, ipusim, refused, write_case
from harness.data import any_bits, any_values, random_shape, small_integers
from harness.models import Const, graph, ints, node, op

TILES = [1, 7, 1472]
TYPES = [np.float32, np.float16, np.int32, np.uint32, np.bool_]
UFUNCS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def bits(rng, shape, dtype):
    return (any_values if dtype is np.bool_ else any_bits)(rng, shape, dtype)


def indices_into(rng, length, shape):
    return np.asarray(rng.integers(-length, length, shape))


def scattered(x, where, updates, reduction):
    result = x.copy()
    if reduction == "none":
        result[where] = updates
    else:
        with np.errstate(all="ignore"):
            UFUNCS[reduction].at(result, where, updates)
    return result


def along(indices, axis):
    where = list(np.indices(indices.shape))
    where[axis] = indices
    return tuple(where)


def element_case(rng, dtype, draw):
    rank = int(rng.integers(1, 4))
    x = draw(rng, random_shape(rng, rank, [3000, 70, 16][rank - 1]), dtype)
    axis = int(rng.integers(-rank, rank))
    shape = [size - int(rng.integers(min(size, 2))) for size in x.shape]
    shape[axis] = int(rng.integers(1, 60))
    return x, indices_into(rng, x.shape[axis], shape), axis


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("tiles", TILES)
def test_gathers_keep_bits(rng, tiles, dtype):
    x, indices, axis = element_case(rng, dtype, bits)
    check_bits(op("GatherElements", x, indices, axis=axis), x[along(indices, axis)], tiles=tiles)
    indices = indices_into(rng, x.shape[axis], random_shape(rng, rng.integers(3), 9))
    check_bits(op("Gather", x, indices, axis=axis), np.take(x, indices, axis), tiles=tiles)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(("shape", "count"), [((9000, 7), 5), ((4000, 12), 9), ((5, 33), 900)])
def test_rows_cut_in_every_way(rng, shape, count, dtype):
    x, indices = bits(rng, shape, dtype), indices_into(rng, shape[0], count)
    updates = bits(rng, (count, shape[1]), dtype)
    check_bits(op("Gather", Const(x), indices), x[indices], tiles=7)
    expected = scattered(x, indices, updates, "none")
    check_bits(op("ScatterND", x, indices[:, None], updates), expected, tiles=7)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("tiles", TILES)
def test_the_last_update_wins(rng, tiles, dtype):
    x, indices, axis = element_case(rng, dtype, bits)
    updates = bits(rng, indices.shape, dtype)
    expected = scattered(x, along(indices, axis), updates, "none")
    check_bits(op("ScatterElements", x, indices, updates, axis=axis), expected, tiles=tiles)


@pytest.mark.parametrize("dtype", [*TYPES, np.int8])
@pytest.mark.parametrize("reduction", UFUNCS)
def test_reductions_apply_in_order(rng, reduction, dtype):
    for width, tiles in [(1, 7), (5, 1), (24, 1)]:
        x, updates = (any_values(rng, (rows, width), dtype) for rows in (20, 50))
        if reduction in ("max", "min") and x.dtype.kind == "f":
            x[3], updates[7] = np.nan, np.nan
        indices = indices_into(rng, 20, 50)
        case = op("ScatterND", x, indices[:, None], updates, reduction=reduction)
        check(case, scattered(x, indices, updates, reduction), tiles=tiles)


@pytest.mark.parametrize("dtype", [np.float16, np.int8, np.uint32])
def test_means(rng, dtype):
    x, updates = (small_integers(rng, size, dtype, 120) for size in (30, 70))
    indices = indices_into(rng, 30, 70)
    sums = scattered(np.float32(x), indices, updates, "add")
    means = sums / scattered(np.ones(30, np.float32), indices, 1, "add")
    expected = (means if dtype is np.float16 else np.floor(means)).astype(dtype)
    check(op("ScatterElements", x, indices, updates, reduction="mean", opset=29), expected, tiles=7)


def test_more_updates_than_a_tile_holds(rng):
    x, indices = np.zeros(300, np.int32), indices_into(rng, 300, 100_000)
    updates = small_integers(rng, indices.shape, np.int32)
    case = op("ScatterElements", x, indices, updates, reduction="add")
    check(case, scattered(x, indices, updates, "add"), tiles=7)


def test_rows_longer_than_a_hardware_loop(rng):
    x = any_values(rng, (2, 9001), np.float32)
    check(op("Gather", x, np.int32([1, 0, 1])), tiles=1, target="mk1")


def test_an_embedding_table_stays_spread_over_the_chip(rng):
    table = any_values(rng, (30_522, 384), np.float32)
    tokens, others = rng.integers(0, len(table), 128), rng.integers(0, len(table), 50)
    nodes = [node("Gather", "table tokens", "y", "the_node"), node("Gather", "table others", "z")]
    case = graph(nodes, "y z", table=Const(table), tokens=tokens, others=others)
    result = check(case, table[tokens], table[others], tiles=1472)
    share = table.nbytes / 1472
    assert 0.9 * share < result.tile_bytes.min() <= result.tile_bytes.max() < 1.5 * share
    assert result.op()["cycles"] < 20_000


def test_a_row_longer_than_a_tile(rng):
    x, indices = any_values(rng, 2**20, np.float32), indices_into(rng, 2**20, 100)
    nodes = [node("GatherElements", "x i", "taken"), node("Mul", "taken taken", "squares")]
    nodes.append(node("ScatterElements", "x i squares", "y"))
    result = check(graph(nodes, "taken y", x=x, i=indices), tiles=1472)
    assert result.tile_bytes.max() < 16_000


@pytest.mark.parametrize("tiles", TILES)
def test_tuples_of_indices(rng, tiles):
    x = any_values(rng, (4, 5, 6, 3), np.float32)
    tuples = np.stack([indices_into(rng, length, (4, 7)) for length in (5, 6)], -1)
    check(op("GatherND", x, tuples, batch_dims=1), tiles=tiles)
    updates = any_values(rng, (4, 7, 3), np.float32)
    check(op("ScatterND", x[0], tuples, updates, reduction="max"), tiles=tiles)


def test_constant_indices_cost_nothing(rng):
    x = any_values(rng, (9, 4), np.float32)
    for indices in [ints(7, 4, 1), Const(np.int64(-2)), ints()]:
        result = check(op("Gather", x, indices))
        assert not [step for step in result.profile["steps"] if "gather" in step["name"]]
    check(op("Gather", x, ints(2, 2, 2)))
    nodes = [node("Gather", "sizes order", "shape"), node("Reshape", "x shape", "y")]
    check(graph(nodes, "y", x=x, sizes=ints(2, 2**40, 6, 3), order=ints(2, 3, 0)))


def test_old_opsets_and_empty_operands(rng):
    x, indices = any_values(rng, (3, 4), np.float32), np.int32([[2, 0, 1, 1]])
    check(op("Gather", x, indices, opset=7, axis=1))
    check(op("Scatter", x, indices, x[:1], opset=9))
    check(op("ScatterElements", x, indices[:0], x[:0]), x)
    check(op("GatherElements", x, indices[:0]), x[:0])


def stopped(case, *words, **machine):
    with tempfile.TemporaryDirectory() as name:
        done = ipusim(*write_case(case, Path(name), **machine))
    assert done.returncode == 3, done.stderr
    for word in ("the_node", *words):
        assert word in done.stderr


@pytest.mark.parametrize("tiles", TILES)
@pytest.mark.parametrize("bad", [900, -901, 2**31 - 1, -(2**31)])
def test_an_index_out_of_range_stops_the_run(tiles, bad):
    x, indices = np.zeros((900, 6), np.float32), np.int64([0, 899, bad, -900])
    message = f"the index {bad} is out of range: it must be from -900 to 899"
    stopped(op("Gather", x, indices), message, tiles=tiles)
    stopped(op("ScatterElements", x[:, 0], indices, x[:4, 0]), message, tiles=tiles)


def test_each_part_of_a_tuple_is_checked():
    stopped(op("GatherND", np.zeros((3, 4), np.float32), np.int64([[0, 4]])), "from -4 to 3")


def test_bad_indexing():
    x, i = np.zeros((3, 4), np.float32), np.int64([[0]])
    refused(op("Gather", x, ints(0, 3)), "the_node", "index 3 is out of range", "-3 to 2")
    refused(op("GatherElements", x, Const(np.full((5000, 1), -4))), "the_node", "index -4")
    refused(op("Gather", x, x), "the_node", "integers")
    refused(op("Gather", x[:0], i), "the_node", "empty")
    refused(op("Gather", x, i, axis=2), "the_node", "Axis 2")
    refused(op("GatherElements", x, i[0]), "the_node", "rank")
    refused(op("GatherND", x, np.int64([0, 0, 0])), "the_node", "[3]", "[3,4]")
    refused(op("GatherND", x, np.int64(0)), "the_node", "[3,4]")
    refused(op("ScatterElements", x, i, x), "the_node", "updates")
    refused(op("ScatterND", x, i, x), "the_node", "updates")
    refused(op("ScatterElements", x, i, x[:1, :1], reduction="mode"), "the_node", "'mode'")


@pytest.mark.parametrize("tiles", TILES)
def test_dynamic_slices(rng, tiles):
    x, offsets = any_values(rng, (9, 5, 20), np.float16), np.uint32([13, 2])
    window = {"axes": [2, 0], "sizes": [7, 3], "noOverlap": 1}
    check(op("DynamicSlice", x, offsets, **window), x[2:5, :, 13:], tiles=tiles)
    update, expected = any_values(rng, (3, 5, 7), np.float16), x.copy()
    expected[2:5, :, 13:] = update
    check(op("DynamicUpdate", x, offsets, update, **window), expected, tiles=tiles)
    stopped(op("DynamicSlice", x, offsets + 1, **window), "index 20", "0 to 19", tiles=tiles)


@pytest.mark.parametrize("reduction", ["sum", "mul", "max", "min", "none"])
def test_scatter_reduce(rng, reduction):
    name = reduction.replace("sum", "add")
    updates = any_values(rng, (12, 3), np.float32)
    settings = {"axis": 0, "axis_size": 9, "reduction": reduction}
    for shape in [(12,), (12, 3)]:
        indices = rng.integers(0, 8, shape, np.uint32)
        where = indices if len(shape) == 1 else along(indices, 0)
        start = np.full((9, 3), {"mul": 1, "max": -np.inf, "min": np.inf}.get(name, 0), np.float32)
        expected = np.nan_to_num(scattered(start, where, updates, name), posinf=0, neginf=0)
        check(op("ScatterReduce", updates, indices, **settings), expected, tiles=7)
    start = any_values(rng, (9, 3), np.float32)
    expected = scattered(start, where, updates, name)
    check(op("ScatterReduce", updates, indices, start, **settings), expected)


@pytest.mark.parametrize("tiles", TILES)
def test_ops_of_positions(rng, tiles):
    labels = rng.integers(-40, 40, (5, 6))
    check(op("OneHot", labels, Const(np.int64(33)), np.float32([-1, 3]), axis=1), tiles=tiles)
    x = any_values(rng, (2, 70, 90), np.float32)
    check(op("Trilu", x, np.int64(-3)), tiles=tiles)
    check(op("Trilu", x, upper=0), tiles=tiles)
    check(op("Trilu", x, Const(np.int64(-(2**40)))), x, tiles=tiles)
    check(op("Range", *np.int64([70_000, -5, -3])), tiles=tiles)
    check(op("Range", *np.float32([1, 5.1, 0.25])), tiles=tiles)


def test_ranges_make_shapes_and_may_be_empty(rng):
    nodes = [node("Range", "a b c", "shape"), node("Reshape", "x shape", "y")]
    bounds = {name: Const(np.int64(x)) for name, x in zip("abc", (2, 5, 1), strict=True)}
    check(graph(nodes, "y", x=any_values(rng, 24, np.float32), **bounds))
    check(op("Range", *np.int32([3, 1, 1])))
    refused(op("Range", *np.int32([0, 1, 0])), "the_node", "steps of 0")
    refused(op("OneHot", np.int64([0]), np.int64(0), np.float32([0, 1])), "the_node", "depth")
    refused(op("Trilu", np.float32([1])), "the_node", "matrices")
