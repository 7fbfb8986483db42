"""Checking users' codelets, in graphs and as custom ops."""

import numpy as np
import pytest
from onnx import helper

import ipusim
from harness.models import graph as onnx_graph
from ipusim import poplar
from ipusim.poplar import Execute, HostInput, HostOutput

X = np.arange(6, dtype=np.float32)


def double(store="st32 $a0, $m1, $mzero, $m3"):
    return f"""ld32 $m0, $mvertex_base, $mzero, in0
        ld32 $m1, $mvertex_base, $mzero, out
        get $m3, $WSR
        ld32 $a0, $m0, $mzero, $m3
        f32add $a0, $a0, $a0
        {store}
        exitz $mzero
"""


OVERRUN = double("st32 $a0, $m1, $mzero, 6")
INTO_THE_INPUT = double("st32 $a0, $m1, $mzero, $m3; st32 $a0, $m0, $mzero, $m3")


def program(source, feeds=True, first_values=None):
    graph = poplar.Graph(tiles=2)
    if first_values is None:
        x = graph.add_variable("f32", 6, "x")
    else:
        x = graph.add_initialized(first_values, "x")
    y = graph.add_variable("f32", 6, "y")
    graph.set_tile_mapping(x, 0)
    graph.set_tile_mapping(y, 1)
    fields = {"in0": poplar.Input("f32"), "out": poplar.Output("f32")}
    doubles = graph.add_compute_set("doubles")
    codelet = graph.add_codelet_source("double", source, fields)
    graph.add_vertex(doubles, codelet, 1, {"in0": x, "out": y})
    return graph.compile([HostInput("x", x)] * feeds + [Execute(doubles), HostOutput("y", y)])


def places(result):
    return [(f.kind, f.op, f.tile, f.source.split(":")[-1]) for f in result.findings]


def checked(compiled):
    with ipusim.Device(compiled, check=True) as device:
        return places(device.run(dict.fromkeys(compiled.inputs, X)))


def test_a_variable_needs_values_from_somewhere():
    unfed = program(double(), feeds=False)
    assert checked(unfed) == [("unwritten memory", "doubles", 1, "4")]
    assert checked(program(double())) == []
    assert checked(program(double(), feeds=False, first_values=0 * X)) == []
    with ipusim.Device(unfed, check=True) as device:
        device.write_variable("x", X)
        assert places(device.run({})) == []


@pytest.mark.parametrize("source", [OVERRUN, INTO_THE_INPUT], ids=["overrun", "input"])
def test_a_vertex_owns_only_its_outputs(source):
    assert ("stray write", "doubles", 1, "6") in checked(program(source))


@pytest.mark.parametrize(
    ("source", "expected"), [(double(), []), (INTO_THE_INPUT, [("stray write", "twice", 0, "6")])]
)
def test_a_custom_op_owns_only_its_result(tmp_path, source, expected):
    case = onnx_graph([helper.make_node("Double", "x", "y", "twice", domain="mine")], "y", x=X)
    case.model.opset_import.append(helper.make_opsetid("mine", 1))
    (tmp_path / "double.s").write_text(source)
    codelets = {"Double": tmp_path / "double.s"}
    assert checked(ipusim.compile(case.model, tiles=1, codelets=codelets)) == expected
