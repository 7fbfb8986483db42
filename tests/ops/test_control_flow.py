import numpy as np
import pytest
from onnx import TensorProto, helper

from harness.command import check, refused, simulate
from harness.data import EDGE_TILE_COUNTS, small_integers
from harness.models import Const, graph, ints, node, subgraph

TRUE = Const(np.array(True))
ONE = np.ones(1, np.float32)


def count(trips):
    return Const(np.array(trips, np.int64))


def body(nodes, carried, outputs, **constants):
    """Its first inputs are "trip" and "going"."""
    made = subgraph(nodes, f"trip going {carried}", outputs, **constants)
    made.input[0].CopyFrom(helper.make_tensor_value_info("trip", TensorProto.INT64, []))
    made.input[1].CopyFrom(helper.make_tensor_value_info("going", TensorProto.BOOL, []))
    return made


def doubling(trips, x=ONE, condition=TRUE):
    """Doubles x, and scans it as it was."""
    double = body([node("Add", "v v", "twice")], "v", "going twice v")
    loop = node("Loop", "trips go x", "y history", "the_loop", body=double)
    return graph([loop], "y history", trips=trips, go=condition, x=x)


@pytest.mark.parametrize("tiles", EDGE_TILE_COUNTS)
@pytest.mark.parametrize("trips", [-1, 0, 1, 3])
def test_scan_outputs_have_a_row_for_each_trip(trips, tiles):
    rows = np.array([[1], [2], [4]], np.float32)[: max(trips, 0)]
    check(doubling(count(trips)), ONE * 2 ** len(rows), rows, tiles=tiles)


@pytest.mark.parametrize("dtype", [np.float16, np.int32])
@pytest.mark.parametrize("shape", [[], [3], [5, 67], [0]])
def test_scan_of_any_shape_with_inputs_that_fix_its_length(rng, shape, dtype):
    x = small_integers(rng, shape, dtype)
    rows = np.stack([x * 2**trip for trip in range(5)])
    check(doubling(np.int64(5), x, np.True_), x * 32, rows, tiles=7)


def test_a_trip_costs_the_same_however_long_the_scan():
    def cycles_per_trip(trips):
        cycles = simulate(doubling(count(trips), np.zeros(256, np.float32))).profile["cycles"]
        return (cycles["total"] - cycles["host"]) / trips

    assert cycles_per_trip(400) < 1.5 * cycles_per_trip(50)


@pytest.mark.parametrize("tiles", EDGE_TILE_COUNTS)
def test_loop_that_swaps(tiles):
    loop = node("Loop", ["trips", "", "a", "b"], "c d", body=body([], "p q", "going q p"))
    check(graph([loop], "c d", trips=count(3), a=ONE, b=2 * ONE), 2 * ONE, ONE, tiles=tiles)


def summing(trips):
    step = [node("Cast", "trip", "real", to=TensorProto.FLOAT), node("Add", "v real", "next")]
    loop = node("Loop", ["trips", "", "x"], "y", body=body(step, "v", "going next"))
    return graph([loop], "y", trips=trips, x=ONE)


def test_size_does_not_grow_with_the_trip_count():
    short, long = (check(summing(count(n)), ONE + n * (n - 1) // 2) for n in (2, 1000))
    assert list(short.tile_bytes) == list(long.tile_bytes)


def test_a_trip_count_is_run_time_data_if_nothing_is_scanned():
    runs = [check(summing(np.int64(n)), ONE + sum(range(n))) for n in (-2, 0, 9)]
    assert all(list(run.tile_bytes) == list(runs[0].tile_bytes) for run in runs)


@pytest.mark.parametrize(
    ("limit", "starts", "expected"),
    [(2**63 - 1, True, 243), (3, True, 27), (3, False, 1), (None, True, 243)],
)
def test_while_loop_on_a_condition_from_the_tiles(limit, starts, expected):
    step = [node("Mul", "v factor", "next"), node("Less", "next bound", "more")]
    triple = body(step, "v", "more next", bound=Const(np.float32(100)))
    loop = node("Loop", ["" if limit is None else "trips", "go", "x"], "y", body=triple)
    operands = {"trips": count(limit or 0), "go": np.bool_(starts), "factor": 3 * ONE}
    check(graph([loop], "y", x=ONE, **operands), ONE * expected)


@pytest.mark.parametrize("choice", [False, True])
def test_if_in_nested_loops_reads_values_from_every_level(rng, choice):
    x, w = small_integers(rng, [2, 300], np.float32)
    branch = node(
        "If",
        "choice",
        "inner_next",
        then_branch=subgraph([node("Add", "u w", "sum"), node("Add", "sum v", "all")], "", "all"),
        else_branch=subgraph([], "", "v"),
    )
    inner = node("Loop", ["two", "", "v"], "next", body=body([branch], "u", "going inner_next"))
    outer = node("Loop", ["two", "", "x"], "z", body=body([inner], "v", "going next"))
    nodes = [outer, node("Add", "z w", "y")]
    case = graph(nodes, "y", two=count(2), choice=np.bool_(choice), x=x, w=Const(w))
    check(case, 9 * x + 9 * w if choice else x + w, tiles=5)


def squeeze_if(condition_nodes, **operands):
    branch = node(
        "If",
        "single",
        "y",
        "the_if",
        then_branch=subgraph([node("Squeeze", "x first", "squeezed")], "", "squeezed"),
        else_branch=subgraph([node("Identity", "x", "same")], "", "same"),
    )
    return graph([*condition_nodes, branch], "y", first=ints(0), **operands)


@pytest.mark.parametrize("rows", [1, 2])
def test_a_constant_condition_imports_only_its_branch(rows):
    x = np.ones((rows, 3), np.float32)
    nodes = [node("Shape", "x", "rows", end=1), node("Equal", "rows one", "single")]
    check(squeeze_if(nodes, x=x, one=ints(1)), x[0] if rows == 1 else x)


def test_call_is_inlined():
    callee = subgraph([node("Mul", "p w", "q")], "p", "q")
    nodes = [node("Call", "x", "h", callee=callee), node("Call", "h", "y", callee=callee)]
    check(graph(nodes, "y", x=ONE, w=3 * ONE), 9 * ONE)


def test_branches_must_agree_on_shapes():
    refused(squeeze_if([], x=np.ones((1, 3), np.float32), single=np.True_), "the_if", "f32[1,3]")


@pytest.mark.parametrize(
    ("inputs", "nodes", "outputs", "words"),
    [
        (["", "", "x"], [], "going v", "never end"),
        ("trips go x", [node("Less", "v v", "more")], "more v v", "known when compiling"),
        ("trips go x", [node("Concat", "v v", "next", axis=0)], "going next", "static"),
        ("trips go x x", [], "going v", "needs 4 inputs"),
        ("trips go x", [node("Reshape", "v trip", "next", "deep")], "going next", "'deep'"),
    ],
)
def test_loops_that_are_refused(inputs, nodes, outputs, words):
    loop = node("Loop", inputs, "y", "the_loop", body=body(nodes, "v", outputs))
    refused(graph([loop], "y", trips=count(3), go=TRUE, x=ONE), "the_loop", words)
