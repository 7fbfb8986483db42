"""Whole models: the example, determinism, and models that cannot run."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from harness.command import ROOT, assert_refusal, check, ipusim, refused, succeed, write_case
from harness.data import any_values
from harness.models import Const, graph, ints, node, op

X = np.ones((2, 3), np.float32)


def pipeline(rng):
    nodes = [
        node("Conv", "x w", "responses", pads=[1] * 4),
        node("Relu", "responses", "positive"),
        node("Flatten", "positive", "rows", axis=2),
        node("TopK", "rows k", "best best_at"),
        node("ReduceMedian", "responses", "middle middle_at", axes=[2, 3]),
    ]
    x, w = (any_values(rng, shape, np.float16) for shape in [(2, 5, 15, 15), (7, 5, 3, 3)])
    return graph(nodes, "best best_at middle middle_at", x=x, w=Const(w), k=ints(4))


def test_main_example():
    example = ROOT / "examples" / "edges"
    data = ["--inputs", example / "inputs", "--expect", example / "expected"]
    succeed("run", example / "edges.onnx", *data, "--rtol", 0, "--atol", 0)


def test_files_do_not_depend_on_the_folder_or_the_threads(rng, tmp_path):
    case = pipeline(rng)
    written = []
    for threads in (1, 2, 5):
        folder = tmp_path / ("x" * threads)
        folder.mkdir()
        files = [
            "--output-dir",
            "out",
            "--profile",
            "out/profile.json",
            "--trace",
            "out/trace.json",
        ]
        succeed(*write_case(case, folder, tiles=64), *files, "--threads", threads, cwd=folder)
        succeed("compile", folder / "model.onnx", "--tiles", 64, "-o", "out/model.ipux", cwd=folder)
        written.append({path.name: path.read_bytes() for path in (folder / "out").iterdir()})
    assert len(written[0]) == 7
    assert written[0] == written[1] == written[2]


def test_an_executable_runs_without_its_model(rng, tmp_path):
    model, program = tmp_path / "model.onnx", tmp_path / "model.ipux"
    succeed(*write_case(pipeline(rng), tmp_path, tiles=7), "--output-dir", tmp_path / "out")
    succeed("compile", model, "--tiles", 7, "-o", program)
    model.unlink()
    exactly = ["--expect", tmp_path / "out", "--rtol", 0, "--atol", 0]
    succeed("run", program, "--input", f"x={tmp_path / 'x.npy'}", *exactly)


def test_nodes_in_any_order():
    check(graph([node("Add", "a a", "y"), node("Relu", "x", "a")], "y", x=X), 2 * X)


def test_symbolic_dimensions_come_from_the_inputs():
    case = op("Add", X, X)
    for value in case.model.graph.input:
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    check(case)
    case.inputs["x1"] = X[:1]
    refused(case, "batch", "x1", "[1,3]")


def test_wrong_input():
    case = op("Relu", X)
    case.inputs["x0"] = X.T
    refused(case, "x0", "[2,3]", "[3,2]")
    case.inputs["x0"] = np.int32(X)
    refused(case, "x0", "f32", "i32")
    case.inputs = {"x0": X, "stranger": X}
    refused(case, "stranger")


def test_one_error_lists_every_unsupported_op():
    nodes = [
        node("Det", "x", "a", "first"),
        node("Det", "a", "b", "second"),
        helper.make_node("Mystery", ["b"], ["y"], "third", domain="com.example"),
    ]
    refused(graph(nodes, "y", x=X), "Det", "first", "second", "com.example::Mystery", "third")


def test_unknown_attributes_and_opsets():
    refused(op("Relu", X, alpha=0.5), "the_node", "alpha")
    refused(op("Relu", X, __ipu_number=1), "the_node", "IPU 1")
    refused(op("Flatten", X, axis=1.0), "the_node", "axis", "integer")
    refused(op("Relu", X, opset=5), "opset 5")
    refused(op("Relu", X, opset=999), "opset 999")
    check(op("Relu", X, __debug_info_id=3, __available_memory=0.5, __ipu_number=0), X)


def test_broken_graphs():
    refused(graph([node("Add", "x b", "a"), node("Relu", "a", "b")], "b", x=X), "cycle")
    refused(graph([node("Add", "x ghost", "y")], "y", x=X), "ghost")
    refused(graph([node("Relu", "x", "y")], "ghost", x=X), "ghost")
    refused(graph([node("Relu", "x", "y"), node("Relu", "x", "y")], "y", x=X), "'y'", "already")
    refused(graph([node("Relu", "x", "y")], "", x=X), "no outputs")


def test_initializer_that_claims_more_than_it_holds():
    case = op("Add", X, Const(X))
    case.model.graph.initializer[0].dims[:] = [2**18, 2**18]
    refused(case, "x1", "bytes")


def test_external_data():
    case = op("Add", X, Const(X))
    case.model.graph.initializer[0].data_location = TensorProto.EXTERNAL
    refused(case, "x1", "external")


def test_out_of_memory():
    case = graph(
        [node("Add", "x big_weight", "y")],
        "y",
        x=np.ones(1024, np.float32),
        big_weight=Const(np.ones((1024, 1024), np.float32)),
    )
    assert "638976" in refused(case, "tile", "big_weight", tiles=4).replace(",", "")


def test_result_far_larger_than_the_chip():
    column = np.ones((200_000, 1), np.float32)
    refused(op("Add", Const(column), Const(column.T)), "tile", tiles=1472)
    refused(op("Conv", X[None], X[None], pads=[2**36, 0]), "tile", tiles=1472)


@pytest.mark.parametrize("content", [b"", b"not a model\n", b"\x93NUMPY" + bytes(99), b"\xff" * 64])
def test_file_that_is_not_onnx(tmp_path, content):
    (tmp_path / "model.onnx").write_bytes(content)
    assert_refusal(ipusim("run", tmp_path / "model.onnx", "--random-inputs"), "model.onnx")


def test_file_cut_short(rng, tmp_path):
    whole = pipeline(rng).model.SerializeToString()
    for length in [*rng.integers(1, len(whole), 20), len(whole) - 1]:
        (tmp_path / "model.onnx").write_bytes(whole[:length])
        assert_refusal(ipusim("run", tmp_path / "model.onnx", "--random-inputs"))


def test_damaged_file_compiles_or_is_refused(rng, tmp_path):
    whole = pipeline(rng).model.SerializeToString()
    for _ in range(100):
        damaged = bytearray(whole)
        damaged[rng.integers(len(whole))] ^= 1 << rng.integers(8)
        (tmp_path / "model.onnx").write_bytes(damaged)
        done = ipusim("compile", tmp_path / "model.onnx", "--tiles", 4, "-o", tmp_path / "a.ipux")
        if done.returncode != 0:
            assert_refusal(done)
