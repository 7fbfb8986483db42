import json

import numpy as np
import pytest

import ipusim
from harness.command import assert_same_bits, succeed
from harness.poplar import each_word, run, typed_add
from ipusim import poplar
from ipusim.poplar import Copy, Execute, HostInput, HostOutput, InOut, Input, Output, Repeat, Scalar

ADD = each_word(typed_add("$a0", "$a1"), "out", "x")


def variable(graph, shape, name, dtype="f32"):
    tensor = graph.add_variable(dtype, shape, name)
    graph.map_linearly(tensor)
    return tensor


def running_sum(dtype="f32"):
    """Adds each of 2 x 3 rows to `total`, which it returns after every third."""
    graph = poplar.Graph(tiles=3)
    x = variable(graph, 7, "x", dtype)
    total = graph.add_initialized(np.arange(7, dtype=x.dtype), "total")
    graph.set_tile_mapping(total, 2)
    add = graph.add_codelet_source("add", ADD, {"out": InOut(dtype), "x": Input(dtype)})
    adds = graph.add_compute_set("adds")
    for tile, part in enumerate([np.s_[:1], np.s_[1:4], np.s_[4:]]):
        graph.add_vertex(adds, add, tile, {"out": total[part], "x": x[part]})
    inner = Repeat(3, poplar.Sequence(HostInput("rows", x), Execute(adds)))
    return graph.compile(Repeat(2, [inner, HostOutput("sums", total)]))


@pytest.mark.parametrize("dtype", ["f32", "f16", "i32", "u32"])
def test_streams_in_repeats_and_variables_between_runs(rng, dtype):
    program = running_sum(dtype)
    rows = rng.integers(0, 9, (2, 3, 7)).astype(program.inputs["rows"].dtype)
    sums = rows.sum(1).cumsum(0).astype(rows.dtype)
    first = np.arange(7, dtype=rows.dtype)
    assert_same_bits(run(program, rows=rows).outputs["sums"], first + sums)
    with ipusim.Device(program) as device:
        device.run({"rows": rows})
        device.run({"rows": rows})
        assert_same_bits(device.read_variable("total"), first + 2 * sums[-1])
        device.write_variable("total", 0 * first)
        assert_same_bits(device.run({"rows": rows}).outputs["sums"], sums)


def test_a_broadcast_output_may_be_larger_than_its_source_tile():
    graph = poplar.Graph(tiles=8)
    row = graph.add_initialized(np.arange(501, dtype=np.float16), "row")
    graph.set_tile_mapping(row, 3)
    program = graph.compile(HostOutput("rows", row.broadcast_to((999, 501))))
    expected = np.tile(np.arange(501, dtype=np.float16), (999, 1))
    assert_same_bits(run(program).outputs["rows"], expected)


def test_the_command_runs_profiles_and_traces_a_saved_program(tmp_path):
    assert bytes(running_sum()) == bytes(running_sum())
    running_sum().save(tmp_path / "sum.ipux")
    np.save(tmp_path / "rows.npy", np.ones((2, 3, 7), np.float32))
    files = ["--profile", "profile.json", "--trace", "trace.json", "--report", "report.html"]
    succeed("run", "sum.ipux", "--inputs", ".", "--output-dir", "out", *files, cwd=tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "out/sums.npy"), [range(3, 10), range(6, 13)])
    (op,) = json.loads((tmp_path / "profile.json").read_text())["ops"]
    assert (op["name"], op["type"], op["tiles"]) == ("adds", "ComputeSet", 3)
    assert "adds/fetch" in (tmp_path / "trace.json").read_text()


def test_tensors_that_lie_on_their_vertex_s_tile_are_not_copied():
    graph = poplar.Graph(tiles=2)
    x, y = (variable(graph, (4, 3), name, "f16") for name in "xy")
    add = graph.add_codelet_source("add", ADD, {"out": InOut("f16"), "x": Input("f16")})
    adds = graph.add_compute_set("adds")
    for row in range(4):
        graph.add_vertex(adds, add, row // 2, {"out": y[row], "x": x[row]})
    program = graph.compile(
        [HostInput("x", x), HostInput("y", y), Execute(adds), HostOutput("z", y)]
    )
    values = np.arange(12, dtype=np.float16).reshape(4, 3)
    result = run(program, x=values, y=2 * values)
    assert_same_bits(result.outputs["z"], 3 * values)
    steps = [step["name"] for step in result.profile["steps"] if step["name"] != "control"]
    assert steps == ["inputs", "adds/vertices", "outputs"]


def test_independent_copies_share_an_exchange():
    graph = poplar.Graph(tiles=4)
    x = variable(graph, (4, 6), "x")
    halos = [Copy(x[:-1, 4], x[1:, 0]), Copy(x[1:, 1], x[:-1, 5])]
    values = np.arange(24, dtype=np.float32).reshape(4, 6)
    result = run(graph.compile([HostInput("x", x), halos, HostOutput("y", x)]), x=values)
    values[1:, 0], values[:-1, 5] = values[:-1, 4], values[1:, 1]
    assert_same_bits(result.outputs["y"], values)
    assert [step["kind"] for step in result.profile["steps"]].count("exchange") == 1


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[-1, None, ..., ::-2],
        lambda x: x[..., 1].T,
        lambda x: x[5:, :100],
        lambda x: x[1, 2, 3],
        lambda x: x[:, -100 : 2 : 10**30],
        lambda x: x.transpose(1, -1, 0).reshape(-1, 2),
    ],
)
@pytest.mark.parametrize("dtype", [np.float16, bool])
def test_views_of_constants_follow_numpy(rng, view, dtype):
    values = rng.integers(0, 2 if dtype is bool else 99, (2, 3, 4)).astype(dtype)
    graph = poplar.Graph(tiles=5)
    constant = graph.add_constant(values, "c")
    graph.map_linearly(constant)
    assert_same_bits(run(graph.compile(HostOutput("y", view(constant)))).outputs["y"], view(values))


@pytest.mark.parametrize(
    ("dtype", "value", "bits"),
    [("f32", 2, 0x40000000), ("f16", -1.5, 0xBE00BE00), ("i32", -2, 2**32 - 2), (bool, True, 1)],
)
def test_a_supervisor_codelet_and_the_bits_of_scalars(dtype, value, bits):
    source = """
start:  add $m1, $m1, worker - start
        run $m1, $m0, 0
        sync local
        br $m10
worker: ld32 $m0, $mvertex_base, $mzero, out
        ld32 $m1, $mvertex_base, $mzero, value
        st32 $m1, $m0, $mzero, 0
        exitz $mzero
"""
    graph = poplar.Graph(tiles=2)
    out = variable(graph, (), "out", "u32")
    fields = {"value": Scalar(dtype), "out": Output("u32")}
    codelet = graph.add_codelet_source("store", source, fields, supervisor=True)
    stores = graph.add_compute_set("stores")
    graph.add_vertex(stores, codelet, 1, {"value": value, "out": out})
    assert run(graph.compile([Execute(stores), HostOutput("y", out)])).outputs["y"] == bits


def test_a_codelet_s_file_names_its_errors_and_finds_its_includes(tmp_path):
    (tmp_path / "stop.inc").write_text("trap 7\n")
    (tmp_path / "stop.s").write_text('.include "stop.inc"\n')
    (tmp_path / "wrong.s").write_text("nop\nld32 $m0, $mvertex_base, $mzero, missing\n")
    graph = poplar.Graph(tiles=2)
    with pytest.raises(ipusim.Error, match=r"wrong\.s:2:\d+: .*missing"):
        graph.add_codelet(tmp_path / "wrong.s", {})
    stops = graph.add_compute_set("stops")
    graph.add_vertex(stops, graph.add_codelet(tmp_path / "stop.s", {}), 1, {})
    with pytest.raises(ipusim.Fault, match="tile 1"):
        run(graph.compile(Execute(stops)))


class Parts:
    def __init__(self):
        self.graph = poplar.Graph(tiles=2)
        self.x, self.y = (variable(self.graph, (2, 3), name) for name in "xy")
        self.half = variable(self.graph, 6, "half", "f16")
        self.constant = self.graph.add_constant(np.ones(6, np.float32), "one")
        self.graph.set_tile_mapping(self.constant, 0)
        fields = {"a": Input("f32"), "b": Output("f32"), "n": Scalar("u32")}
        self.codelet = self.source(fields)
        self.set = self.graph.add_compute_set("set")

    def source(self, fields):
        return self.graph.add_codelet_source("idle", "exitz $mzero", fields)

    def vertex(self, tile=0, **changes):
        connections = {"a": self.x, "b": self.y, "n": 1, **changes}
        self.graph.add_vertex(self.set, self.codelet, tile, connections)

    def compile(self, *steps):
        self.graph.compile(steps)

    def leave_a_gap(self):
        gappy = self.graph.add_variable("f32", (3, 4), "gappy")
        self.graph.set_tile_mapping(gappy[:, :3], 0)
        self.graph.set_tile_mapping(gappy[0], 1)
        self.compile(HostOutput("y", self.y))


MISTAKES = {
    "gappy[1,3] has no tile": lambda p: p.leave_a_gap(),
    "no tile 2: the target has 2": lambda p: p.graph.set_tile_mapping(p.x, 2),
    "no tile -1": lambda p: p.vertex(-1),
    "the tile must be an integer, not 1.0": lambda p: p.vertex(1.0),
    "the grain is 0": lambda p: p.graph.map_linearly(p.x, 0),
    "'x' exists already": lambda p: variable(p.graph, 1, "x"),
    "'z' is f64, but tiles hold only": lambda p: p.graph.add_constant([1.0], "z"),
    "element type must be": lambda p: variable(p.graph, 1, "z", complex),
    "negative dimension": lambda p: variable(p.graph, (2, -1), "z"),
    "too large": lambda p: variable(p.graph, 2**70, "z"),
    "one chip": lambda p: poplar.Graph({"base": "mk2", "ipus": 2}),
    "tile 0 in the compute set 'set': the field 'a' takes f32, not f16[6]": lambda p: p.vertex(
        a=p.half
    ),
    "no field 'c'; its fields are 'a', 'b', 'n'": lambda p: p.vertex(c=1),
    "'a' is not connected": lambda p: p.graph.add_vertex(p.set, p.codelet, 0, {}),
    "'a' takes a tensor": lambda p: p.vertex(a=1),
    "'a' must be a Tensor or a number": lambda p: p.vertex(a=np.ones(3)),
    "'n' takes a number": lambda p: p.vertex(n=p.x),
    "'n' takes an integer, not the float 0.5": lambda p: p.vertex(n=0.5),
    "u32, which cannot hold -1": lambda p: p.vertex(n=-1),
    "f16, which cannot hold 70000": lambda p: p.graph.add_vertex(
        p.set, p.source({"s": Scalar("f16")}), 0, {"s": 7e4}
    ),
    "shares y[1,2] with a vertex of 'idle' on tile 1": lambda p: (
        p.vertex(1, b=p.y[1]),
        p.vertex(b=p.y[:, 2]),
    ),
    "shares x[0,0] with a vertex": lambda p: (p.vertex(), p.vertex(a=p.constant, b=p.x)),
    "shares x[1,0] with the field 'a'": lambda p: p.vertex(b=p.x[1]),
    "one[0] is a constant": lambda p: p.vertex(b=p.constant),
    "of its 12 elements, only 6 differ": lambda p: p.vertex(b=p.y.broadcast_to((2, 2, 3))),
    "'a-b' needs a name that assembly can use": lambda p: p.source({"a-b": Input("f32")}),
    "'a_size' a second time": lambda p: p.source({"a": Input("f32"), "a_size": Scalar("u32")}),
    "an Input, Output, InOut or Scalar": lambda p: p.source({"a": np.float32}),
    "missing.s": lambda p: p.graph.add_codelet("missing.s", {}),
    "the field 'a' belongs to another graph": lambda p: p.vertex(a=Parts().x),
    "the codelet belongs to another graph": lambda p: p.graph.add_vertex(
        p.set, Parts().codelet, 0, {}
    ),
    "the compute set belongs to another graph": lambda p: p.compile(Execute(Parts().set)),
    "the tensor belongs to another graph": lambda p: p.graph.set_tile_mapping(Parts().x, 0),
    "concatenation belongs to another graph": lambda p: poplar.concat([p.x, Parts().x]),
    "f32[2,3] to f32[3] needs the same": lambda p: p.compile(Copy(p.x, p.y[0])),
    "f32[2,3] to f16[6] needs the same": lambda p: p.compile(Copy(p.x, p.half)),
    "'in' appears twice": lambda p: p.compile(HostInput("in", p.x), HostInput("in", p.y)),
    "inside a Repeat of 0 trips": lambda p: p.compile(Repeat(0, HostInput("in", p.x))),
    "trips, not -1": lambda p: p.compile(Repeat(-1, [])),
    "does nothing": lambda p: p.compile(Repeat(5, Execute(p.set))),
    "a step must be an Execute": lambda p: p.compile(p.set),
    "index -3 is outside axis 0 of f32[2,3]": lambda p: p.x[-3],
    "3 indices are too many": lambda p: p.x[0, 0, 0],
    "an index must be an integer": lambda p: p.x[[0, 1]],
    "a step that is not 0": lambda p: p.x[::0],
    "cannot be reshaped to [4,-1]": lambda p: p.x.reshape(4, -1),
    "is not a permutation of the axes of [2,3]": lambda p: p.x.transpose(0, 0),
    "cannot broadcast [2,3] to [3]": lambda p: p.x.broadcast_to(3),
    "cannot join f32[2,3] and f32[3,2]": lambda p: poplar.concat([p.x, p.x.T]),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_mistakes_are_named(words):
    with pytest.raises(ipusim.Error) as raised:
        MISTAKES[words](Parts())
    assert words in str(raised.value)


def test_what_does_not_fit_is_named():
    parts = Parts()
    with pytest.raises(ipusim.OutOfMemoryError, match=r"'huge'.*4,000,000 bytes"):
        variable(parts.graph, 10**6, "huge")
    large = variable(parts.graph, 200_000, "large")
    with pytest.raises(ipusim.OutOfMemoryError, match=r"'a'.*more than a tile's 638,976 bytes"):
        parts.vertex(a=large)
    parts.vertex(a=large[::2])
    with pytest.raises(
        ipusim.OutOfMemoryError, match=r"(?s)program does not fit: tile 0.*large.*map"
    ):
        parts.compile(Execute(parts.set))
