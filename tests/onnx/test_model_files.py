"""What exporters write around the ops: external data, functions, defaults and shape arithmetic."""

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, TensorProto, helper

from harness.command import assert_refusal, check, ipusim, refused, succeed, write_case
from harness.models import OPSET, Const, graph, ints, node, op, subgraph

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
OPSETS = [helper.make_opsetid("", OPSET), helper.make_opsetid("local", 1)]


def with_external_weight(folder, **entries):
    """Returns the arguments that run it. The weight is X, 8 bytes into "w.bin"."""
    case = op("Add", X, Const(X))
    (weight,) = case.model.graph.initializer
    folder.mkdir()
    (folder / "w.bin").write_bytes(bytes(8) + weight.raw_data)
    weight.ClearField("raw_data")
    weight.data_location = TensorProto.EXTERNAL
    for key, value in {"location": "w.bin", "offset": "8", **entries}.items():
        weight.external_data.add(key=key, value=value)
    return [*write_case(case, folder), "--output-dir", folder]


def test_external_data_as_onnx_saves_it(tmp_path):
    case = graph(
        [node("Add", "x a", "s"), node("Mul", "s b", "y")], "y", x=X, a=Const(X), b=Const(-X)
    )
    arguments = write_case(case, tmp_path)
    onnx.save(case.model, tmp_path / "model.onnx", save_as_external_data=True, size_threshold=0)
    succeed(*arguments, "--output-dir", tmp_path)
    succeed("compile", "model.onnx", "-o", "model.ipux", "--tiles", 2, cwd=tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), -2 * X * X)


def test_a_model_and_its_data_may_be_links_into_one_cache(tmp_path):
    arguments = with_external_weight(tmp_path / "model")
    (tmp_path / "blobs").mkdir()
    for blob, name in enumerate(["model.onnx", "w.bin"]):
        link = tmp_path / "model" / name
        link.symlink_to(link.rename(tmp_path / "blobs" / str(blob)))
    succeed(*arguments)
    np.testing.assert_array_equal(np.load(tmp_path / "model" / "y0.npy"), 2 * X)


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ({"location": "gone.bin"}, "'gone.bin' is missing"),
        ({"location": "../model2/w.bin"}, "outside"),
        ({"location": "link.bin"}, "outside"),
        ({"location": "{root}/model2/w.bin"}, "outside"),
        ({"location": "."}, "not a regular file"),
        ({"offset": "9"}, "has only 104"),
        ({"offset": str(2**63 - 1)}, "has only 104"),
        ({"offset": "-8"}, "not a number of bytes"),
        ({"length": "4"}, "needs 96 bytes"),
    ],
)
def test_external_data_that_is_refused(tmp_path, entries, words):
    with_external_weight(tmp_path / "model2")
    entries = {key: value.format(root=tmp_path) for key, value in entries.items()}
    arguments = with_external_weight(tmp_path / "model", **entries)
    (tmp_path / "model" / "link.bin").symlink_to(tmp_path / "model2" / "w.bin")
    assert_refusal(ipusim(*arguments), "'x1'", words)


def call(name, inputs, outputs, overload="", **attributes):
    made = helper.make_node(name, inputs.split(), outputs.split(), domain="local", **attributes)
    made.overload = overload
    return made


def referring(made, name, to, kind=AttributeProto.FLOAT):
    made.attribute.add(name=name, ref_attr_name=to, type=kind)
    return made


def function(name, inputs, outputs, nodes, opsets=OPSETS, **settings):
    return helper.make_function(
        "local", name, inputs.split(), outputs.split(), nodes, opsets, **settings
    )


def with_functions(case, *functions):
    case.model.functions.extend(functions)
    case.model.opset_import.append(OPSETS[1])
    return case


def test_functions_with_references_defaults_nesting_and_overloads():
    factor = referring(node("Constant", "", "t"), "value_float", "by")
    default = [helper.make_attribute("by", 2.0)]
    twice = [referring(call("Scale", "x", "t"), "by", "first"), call("Scale", "t", "y", by=5.0)]
    functions = [
        function("Scale", "x", "y", [factor, node("Mul", "x t", "y")], attribute_protos=default),
        function("Scale", "x", "y", [node("Add", "x x", "y")], overload="sum"),
        function("Twice", "x", "y", twice, attributes=["first"]),
    ]
    nodes = [
        call("Twice", "x", "t", first=3.0),
        call("Twice", "t", "y"),
        call("Scale", "y", "z", "sum"),
    ]
    check(with_functions(graph(nodes, "t y z", x=X), *functions), 15 * X, 150 * X, 300 * X)


def test_a_function_has_its_own_opset_optional_inputs_and_subgraphs():
    old = [helper.make_opsetid("", 11)]
    padded = subgraph([node("Pad", "x pads value", "t")], "", "t")
    body = [
        node("If", "c", "t2", then_branch=padded, else_branch=padded),
        node("Unsqueeze", "t2", "y", axes=[0]),
    ]
    grow = function("Grow", "c x pads value", "y x", body, old)
    operands = {"t": np.True_, "v": X, "p": np.array([0, 0, 1, 0, 0, 0])}
    case = graph([call("Grow", "t v p", "y same")], "y same", **operands)
    check(with_functions(case, grow), np.pad(X, [(0, 0), (0, 0), (1, 0)])[None], X)


def test_functions_that_never_end_or_explode_are_refused():
    endless = function("F0", "x", "y", [call("F0", "x", "y")])
    refused(with_functions(graph([call("F0", "x", "y")], "y", x=X), endless), "call itself")
    doubling = [
        function(f"F{i}", "x", "y", [call(f"F{i + 1}", "x", "t"), call(f"F{i + 1}", "t", "y")])
        for i in range(40)
    ]
    refused(with_functions(graph([call("F0", "x", "y")], "y", x=X), *doubling), "expand to over")


def test_one_error_lists_the_unsupported_ops_wherever_they_are():
    branch = subgraph([node("Det", "x", "d", "in_branch")], "", "d")
    nodes = [
        node("NonZero", "x", "a", "at_top"),
        node("If", "c", "b", then_branch=branch, else_branch=branch),
        call("F", "x", "y"),
    ]
    inner = function("F", "x", "y", [node("Unique", "x", "y", "inside")])
    case = with_functions(graph(nodes, "y", x=X, c=np.True_), inner)
    refused(case, "3 unsupported ops", "NonZero", "at_top", "Det", "in_branch", "y/inside")


def test_an_initializer_listed_as_an_input_is_a_default():
    nodes = [node("Add", "x w", "s"), node("Reshape", "s to", "y")]
    case = graph(nodes, "y", x=X, w=Const(X), to=ints(6, 4))
    case.model.graph.input.insert(0, helper.make_tensor_value_info("w", TensorProto.FLOAT, X.shape))
    case.model.graph.input.append(helper.make_tensor_value_info("to", TensorProto.INT64, [2]))
    check(case, 2 * X.reshape(6, 4))
    case.inputs |= {"w": 4 * X, "to": np.array([3, 8])}
    check(case, 5 * X.reshape(3, 8))


def test_shape_arithmetic_is_folded_in_64_bits():
    nodes = [
        node("Shape", "x", "shape"),
        node("Gather", "shape zero", "batch"),
        node("Unsqueeze", "batch first", "rows"),
        node("Slice", "shape one end", "rest"),
        node("ReduceProd", "rest", "product"),
        node("Mul", "product huge", "beyond"),
        node("Div", "beyond huge", "back"),
        node("Cast", "back", "real", to=TensorProto.FLOAT),
        node("Cast", "real", "columns", to=TensorProto.INT64),
        node("Concat", "rows one columns", "flat", axis=0),
        node("Reshape", "x flat", "reshaped"),
        node("Equal", "wanted open", "is_open"),
        node("Where", "is_open one wanted", "target"),
        node("Expand", "reshaped target", "y"),
    ]
    lists = {"first": ints(0), "one": ints(1), "end": ints(2**63 - 1), "huge": ints(2**40)}
    operands = {"zero": Const(np.int64(0)), "open": ints(-1), "wanted": np.array([-1, 5, -1])}
    result = check(graph(nodes, "y", x=X, **lists, **operands))
    assert result.outputs[0].shape == (2, 5, 12)


def test_a_long_chain_of_shape_arithmetic():
    nodes = [node("Shape", "v0", "s0")]
    for i in range(10_000):
        nodes.append(node("Slice", f"s{i} last start first last", f"s{i + 1}"))
        nodes.append(node("Reshape", f"v{i} s{i + 1}", f"v{i + 1}"))
    check(graph(nodes, "v10000", v0=X, first=ints(0), last=ints(-1), start=ints(-9)), X)


def test_an_input_read_only_for_its_shape_stays_run_time_data(tmp_path):
    nodes = [node("Shape", "x", "shape"), node("Expand", "w shape", "y")]
    model = write_case(graph(nodes, "y", x=X, w=X[0]), tmp_path)[1]
    succeed("compile", model, "-o", tmp_path / "model.ipux", "--tiles", 2)
    nodes = [node("Add", "n n", "shape"), node("Expand", "w shape", "y")]
    model = write_case(graph(nodes, "y", n=np.array([2]), w=X[0]), tmp_path)[1]
    assert_refusal(ipusim("compile", model, "-o", tmp_path / "model.ipux"), "'n' fixes a shape")
