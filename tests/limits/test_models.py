"""Small models that ask for too much."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from harness.capped import capped
from harness.command import assert_refusal, assert_same_bits, check, succeed
from harness.models import Const, graph, ints, node, op, subgraph

X = np.ones((2, 3), np.float32)
HUGE = [2**18, 2**18]


def run(case, **caps):
    onnx.save(case.model, "model.onnx")
    return capped("run", "model.onnx", "--random-inputs", "--tiles", 4, **caps)


def declared(case, shape):
    case.model.graph.input[0].CopyFrom(
        helper.make_tensor_value_info("x0", TensorProto.FLOAT, shape)
    )
    return case


def weight(**fields):
    case = op("Relu", Const(X))
    claim = TensorProto(name="x0", data_type=TensorProto.FLOAT, dims=HUGE, **fields)
    case.model.graph.initializer[0].CopyFrom(claim)
    return case


def external():
    location = onnx.StringStringEntryProto(key="location", value="model.onnx")
    return weight(data_location=TensorProto.EXTERNAL, external_data=[location])


def summed(count):
    return graph([node("Sum", [f"w{i}" for i in range(count)], "y")], "y")


def sparse(shape=HUGE, count=1):
    """Tensors whose element 5 is 1, and their sum."""
    case = summed(count)
    indices = helper.make_tensor("i", TensorProto.INT64, [1], [5])
    for i in range(count):
        values = helper.make_tensor(f"w{i}", TensorProto.FLOAT, [1], [1])
        case.model.graph.sparse_initializer.append(
            helper.make_sparse_tensor(values, indices, shape)
        )
    return case


def stored_in(files, size):
    """The sum of a vector from each of `files`."""
    case = summed(len(files))
    for i, name in enumerate(files):
        tensor = case.model.graph.initializer.add(
            name=f"w{i}", data_type=TensorProto.FLOAT, dims=[size]
        )
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=name)
    return case


def zeros_in(files, size):
    for name in set(files):
        with open(name, "wb") as file:
            file.truncate(4 * size)
    return stored_in(files, size)


def loop(trips, outputs):
    body = subgraph([node("Neg", "a", "b")], "i c a", "c" + " b" * outputs)
    return op("Loop", ints(trips), None, X, outputs=outputs, body=body)


def doubled(step):
    return graph([step(i, f"v{i}", f"v{i + 1}") for i in range(22)], "v22", v0=X[:1, :1])


def nested(depth, wrap):
    inner = node("Neg", "x", "y0")
    for level in range(depth):
        inner = wrap(inner, f"y{level}", f"y{level + 1}")
    return graph([inner], f"y{depth}", x=X, n=ints(2))


def in_loop(inner, result, output):
    body = subgraph([inner], f"i{result} c{result} a{result}", f"c{result} {result}")
    return node("Loop", ["n", "", "x"], output, body=body)


def expanded(levels, *leaf, around=lambda call: call, **operands):
    """The nodes `leaf`, from a to b, 2^levels times over."""

    def call(level, x, y):
        return helper.make_node(f"F{level}", [x], [y], "c", domain="local")

    top = around(call(levels, "x", "y0"))
    case = graph([top], top.output[0], **{"x": X, **operands})
    for level in range(levels + 1):
        nodes = [call(level - 1, "a", "t"), call(level - 1, "t", "b")] if level else leaf
        case.model.functions.append(
            helper.make_function("local", f"F{level}", ["a"], ["b"], nodes, case.model.opset_import)
        )
    return case


def in_loops(call):
    for level in range(9):
        call = in_loop(call, f"y{level}", f"y{level + 1}")
    return call


def many_tables():
    sizes = node("Constant", "", "s", value_ints=[2, 2**19 - 1])
    resize = node("Resize", ["a", "", "", "s"], "r")
    return expanded(7, sizes, resize, node("Identity", "a", "b"))


NO_ROOM = "does not fit"
REFUSALS = {
    "initializer": (weight, "needs 274877906944 bytes of data"),
    "external data": (external, "has only"),
    "sparse initializer": (sparse, "store it dense"),
    "many sparse initializers": (lambda: sparse([2**24], 100), "the 256 MiB allowed"),
    "large external data": (lambda: zeros_in(["w"], 2**27), "at least 512 MiB, over half"),
    "input": (lambda: declared(op("Relu", X), HUGE), NO_ROOM),
    "rank": (lambda: declared(op("Relu", X), [1] * 33), "33 axes, and the limit is 32"),
    "elements": (lambda: declared(op("Relu", X), [2**20, 2**20 + 1]), "the limit is 1099511627776"),
    "overflow": (lambda: declared(op("Relu", X), [2**62] * 4), "too large"),
    "ConstantOfShape": (lambda: op("ConstantOfShape", ints(*HUGE)), NO_ROOM),
    "Expand": (lambda: op("Expand", Const(X), ints(*HUGE, 1, 1)), NO_ROOM),
    "Tile": (lambda: op("Tile", Const(X), ints(*HUGE)), NO_ROOM),
    "Pad": (lambda: op("Pad", Const(X), ints(*HUGE, 0, 0)), NO_ROOM),
    "Range": (lambda: op("Range", ints(0), ints(2**31 - 1), ints(1)), NO_ROOM),
    "longer Range": (lambda: op("Range", ints(0), ints(2**62), ints(1)), "more than 2147483647"),
    "OneHot": (lambda: op("OneHot", ints(1), ints(2**31 - 1), Const(X[0, :2])), NO_ROOM),
    "Resize": (lambda: op("Resize", X, None, None, ints(2, 2**30)), "the most is 4194304"),
    "tables": (many_tables, "over 256 MiB of tables"),
    "trips": (lambda: loop(2**31, 1), "up to 2147483647 trips"),
    "scan": (lambda: loop(2**31 - 1, 2), NO_ROOM),
    "pieces": (
        lambda: doubled(lambda _, a, b: node("Concat", [a, a], b, axis=0)),
        "over 262,144 separate pieces",
    ),
    "pieces on two axes": (
        lambda: doubled(lambda i, a, b: node("Concat", [a, a], b, axis=i % 2)),
        "over 262,144 separate pieces",
    ),
    "loop nesting": (lambda: nested(11, in_loop), "only 10 deep"),
    "function nesting": (lambda: expanded(64, node("Neg", "a", "b")), "over 64 deep"),
    "function nodes": (lambda: expanded(17, node("Neg", "a", "b")), "over 250,000 nodes"),
    "function attributes": (
        lambda: expanded(15, node("Constant", "", "b", value_ints=[1] * 10_000)),
        "over 256 MiB of names and attributes",
    ),
    "function names": (
        lambda: expanded(15, node("Neg", "a", "b", "n" * 100_000)),
        "over 256 MiB of names and attributes",
    ),
    "functions in loops": (
        lambda: expanded(12, node("Neg", "a", "b"), around=in_loops, n=ints(2)),
        "over 1,000,000 nodes",
    ),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_refused_quickly(name):
    make, words = REFUSALS[name]
    assert_refusal(run(make(), cpu_seconds=20), words)


def test_tied_weights_add_up():
    case = zeros_in(["w"] * 2000, 2**18)
    assert_refusal(run(case, mebibytes=1024), "'w272'", "16 times its size and 256 MiB more")


def test_files_of_external_data_add_up():
    case = zeros_in([f"w{i}" for i in range(100)], 2**23)
    assert_refusal(run(case), "'w8'", "at least 288 MiB, over half")


def test_a_weight_pruned_to_almost_nothing():
    check(sparse([128, 128]), np.float32(np.arange(128 * 128) == 5).reshape(128, 128))


def test_a_weight_tied_across_many_layers():
    w = np.arange(64, dtype=np.float32)
    w.tofile("w.bin")
    onnx.save(stored_in(["w.bin"] * 48, 64).model, "model.onnx")
    succeed("run", "model.onnx", "--tiles", 4, "--output-dir", "out")
    assert_same_bits(np.load("out/y.npy"), 48 * w)


def test_primitives_are_counted():
    case = expanded(14, node("Pow", "a a", "b"))
    assert_refusal(run(case, mebibytes=2048, cpu_seconds=30), "over 2,000,000 primitives")


def test_subgraphs_nest_64_deep():
    # The protobuf package cannot build a message so deep.
    def field(number, data):
        size = bytes([len(data) & 0x7F | 0x80, len(data) >> 7])
        return bytes([number << 3 | 2]) + size + data

    def model(depth):
        inner = node("Neg", "x", "y").SerializeToString()
        for _ in range(depth):
            body = field(1, inner) + subgraph([], "", "y").SerializeToString()
            inner = node("Call", "", "y").SerializeToString()
            inner += field(5, field(1, b"callee") + field(6, body))
        outer = graph([], "y", x=X).model
        body = field(1, inner) + outer.graph.SerializeToString()
        outer.ClearField("graph")
        with open("model.onnx", "wb") as file:
            file.write(outer.SerializeToString() + field(7, body))
        return capped("run", "model.onnx", "--random-inputs", "--tiles", 4)

    assert model(64).returncode == 0
    assert_refusal(model(65), "nested over 64 deep")


def test_the_most_trips_compile_and_stop_at_the_cycle_limit():
    onnx.save(loop(2**31 - 1, 1).model, "model.onnx")
    done = capped("run", "model.onnx", "--random-inputs", "--tiles", 4, "--max-cycles", 10**6)
    assert done.returncode == 3
    assert "cycle limit" in done.stderr


@pytest.mark.parametrize(
    "case",
    [
        declared(op("Shape", X), [2**15, 2**15]),
        op("Conv", X[None, None], X[None, None], pads=[2**14] * 4),
    ],
    ids=["input", "convolution"],
)
def test_a_few_times_the_whole_chip(case):
    onnx.save(case.model, "model.onnx")
    assert_refusal(capped("run", "model.onnx", "--random-inputs"), NO_ROOM)


def test_small_folds_do_not_add_up():
    """Each sum folds to 32 KiB, from two short vectors."""
    column, row = (Const(np.ones(shape)) for shape in [(64, 1), (1, 64)])
    nodes = []
    for i in range(20_000):
        nodes += [node("Add", "c r", f"s{i}"), node("Mul", f"v{i} s{i}", f"v{i + 1}")]
    # That this output is refused shows that folding is over, and saves the time to compile.
    nodes.append(node("ConstantOfShape", "huge", "z"))
    case = graph(nodes, "v20000 z", v0=np.ones((64, 64)), c=column, r=row, huge=ints(*HUGE))
    assert_refusal(run(case), NO_ROOM)


def test_the_highest_rank_runs(rng):
    x = rng.standard_normal([2, *[1] * 30, 3], np.float32)
    check(op("Transpose", x), x.T)
