import inspect

import numpy as np
import onnx
import onnxruntime
import pytest

import popart
from harness.popart_sessions import OPSET11, run, session


def message(call, *args, kind=popart.popart_exception, **kwargs):
    with pytest.raises(kind) as caught:
        call(*args, **kwargs)
    return caught.value.args[0]


def model_of(builder):
    return onnx.load_from_string(builder.getModelProto())


def attributes(node):
    return {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}


@pytest.fixture
def b():
    """With an image "x" and a kernel "w"."""
    builder = popart.Builder()
    builder.addInputTensor("FLOAT", [2, 4, 9, 8], "x")
    builder.addInitializedInputTensor(np.ones((6, 4, 3, 3), np.float32), "w")
    return builder


def test_ids_are_unique_across_scopes_and_subgraphs():
    b = popart.Builder()
    info = popart.TensorInfo(np.float32, [2])
    assert [b.addInputTensor(info), b.addInputTensor("FLOAT", [2])] == ["input", "input/1"]
    assert b.addInputTensor(info, popart.InputSettings(), "named") == "named"
    assert b.addInputTensor(tensorInfo=info, debugContext="named") == "named/1"
    assert b.addInitializedInputTensor(np.ones(2, np.float32)) == "init_input"
    assert b.aiOnnx.add(["input", "input/1"], "sum (1, [2])") == "Add:0"
    assert b.createSubgraphBuilder().aiOnnx.add(["input", "input"]) == "Add:0/1"
    assert b.aiOnnx.add(["input", "input"]) == "Add:0/2"
    with b.nameScope("a"), b.nameScope("b"):
        assert b.aiOnnx.relu(["input"]) == "a/b/Relu:0"
    b.addOutputTensor("Add:0")

    assert model_of(b).graph.node[0].name == "sum (1, [2])"
    assert b.getInputTensorIds() == ["input", "input/1", "named", "named/1", "init_input"]
    assert b.getOutputTensorIds() == ["Add:0"]
    assert b.getValueTensorIds() == ["Add:0/2", "a/b/Relu:0"]
    assert b.getTrainableTensorIds() == ["init_input"]
    assert b.isInitializer("init_input") and not b.isInitializer("input")


@pytest.mark.parametrize("version", range(6, 12))
def test_the_first_opset_touched_is_the_models(version):
    b = popart.Builder()
    x = b.addInputTensor("FLOAT", [3])
    b.addOutputTensor(getattr(b, f"aiOnnxOpset{version}").relu([x]))
    model = model_of(b)
    onnx.checker.check_model(model, full_check=True)
    assert {op.domain: op.version for op in model.opset_import} == {"": version, "ai.graphcore": 1}
    assert model.ir_version == (3 if version <= 8 else 4)
    other = f"aiOnnxOpset{17 - version}"
    assert message(getattr, b, other, kind=RuntimeError) == (
        f"Invalid opset '{other}' selected. Opset for domain ai.onnx already defined as {version}"
    )


@pytest.mark.parametrize(
    ("method", "parameters"),
    [
        ("conv", "args dilations group kernel_shape pads strides"),
        ("gemm", "args alpha beta transA transB"),
        ("maxpool", "args num_outputs kernel_shape ceil_mode dilations pads storage_order strides"),
        ("averagepool", "args kernel_shape ceil_mode count_include_pad pads strides"),
        ("batchnormalization", "args num_outputs epsilon momentum"),
        ("clip", "args max min"),
        ("pad", "args pads mode value"),
        ("loop", "args num_outputs body"),
        ("logical_if", "args num_outputs else_branch then_branch"),
        ("randomnormal", "shape dtype mean scale seed"),
    ],
)
def test_signatures_follow_the_schemas(b, method, parameters):
    signature = inspect.signature(getattr(b.aiOnnx, method))
    assert list(signature.parameters) == [*parameters.split(), "debugContext"]


def test_shapes_are_known_after_each_op_and_match_onnxruntime(b, rng):
    ops = b.aiOnnx
    conv = ops.conv(["x", "w", ""], pads=np.array([1, 0, 2, 1]), strides=(2, 1))
    [pooled] = ops.maxpool([conv], 1, [2, 2], strides=[2, 2])
    parts = ops.split([pooled], 2, axis=1, split=[2, 4])
    shape = ops.concat([ops.constant(np.array([-1])), ops.constant(np.array([3]))], 0)
    rows = ops.reshape([parts[1], shape])
    copied = ops.reshape([parts[1], ops.shape([rows])])
    top, _ = ops.topk([rows, b.addInitializedInputTensor(np.array([2]))])
    ids = [conv, pooled, *parts, rows, copied, top, ops.cast([top], "FLOAT16")]
    ids += [ops.reducesum([conv], [1, -1], False), b.reshape_const(ops, [conv], [0, -1])]
    ids += [ops.lppool([conv], [2, 3]), ops.logical_not([ops.less([top, top])])]
    for id in ids:
        b.addOutputTensor(id)
    onnx.checker.check_model(model_of(b), full_check=True)
    x = rng.random((2, 4, 9, 8), np.float32)
    expected = onnxruntime.InferenceSession(b.getModelProto()).run(ids, {"x": x})
    for builder in (b, popart.Builder(b.getModelProto())):
        assert [builder.getTensorShape(id) for id in ids] == [list(y.shape) for y in expected]
        assert [builder.getTensorDtypeString(id) for id in ids] == [y.dtype.name for y in expected]


def test_an_op_that_the_compiler_lacks_builds_and_the_session_names_it(b):
    pooled = b.aiOnnx.lppool(["x"], [2, 2], debugContext="odd pool")
    assert b.getTensorShape(b.aiOnnx.relu([pooled])) == [2, 4, 8, 7]
    [custom] = b.customOp("Cube", 1, "my.ops", ["x"], {"power": 3})
    assert "my.ops::Cube" in message(b.getTensorShape, b.aiOnnx.relu([custom]))
    refusal = message(session, b, [pooled])
    assert all(word in refusal for word in ("LpPool", "odd pool", "Cube"))


@pytest.mark.parametrize(
    ("add", "expected"),
    [
        (lambda b: b.aiOnnx.add(["x"]), "Add has invalid number of inputs 1. Must be between 2..2"),
        (lambda b: b.aiOnnx.relu(["y"]), "Unknown tensor 'y' (valid tensors are x, w)."),
        (lambda b: b.aiOnnx.relu("x"), "Relu takes a list of tensor ids, not 'x'"),
        (lambda b: b.addOutputTensor("y"), "Unknown tensor 'y' (valid tensors are x, w)."),
        (lambda b: b.aiOnnx.reducesum(["x"], [4]), "Axis 4 is out of acceptable range [-4, 3]"),
        (
            lambda b: b.aiGraphcore.reducemedian(["x"], [-5]),
            "Axis -5 is out of acceptable range [-4, 3]",
        ),
        (
            lambda b: b.aiOnnx.conv(["x", "w"], strides=[1]),
            "Length of strides vector 1 != number of spatial dimensions 2",
        ),
        (
            lambda b: b.aiOnnx.conv(["x", "w"], pads=[1, 1]),
            "Padding vector (length 2) does not have 2 values for each spatial dimension 2",
        ),
        (
            lambda b: b.aiGraphcore.multiconv([["x", "w"]], inDilations=[[1, 1, 1]]),
            "Length of inDilations vector 3 != number of spatial dimensions 2",
        ),
        (
            lambda b: b.aiGraphcore.multiconv([], debugContext="m"),
            "MultiConvOp 'm' has no input tensors. Provide at least one set of inputs",
        ),
        (
            lambda b: b.aiGraphcore.multiconv([["x", "w"]], partialsTypes=["half", "half"]),
            "For MultiConvOp '', number of partialsTypes parameter sets (2) does not match the "
            "number of input sets (1)",
        ),
        (
            lambda b: b.aiGraphcore.subsample(["x"], [1, 1, 0, 1]),
            "Strides invalid. 0 stride at index 2",
        ),
    ],
)
def test_a_refused_op_has_popart_s_message_and_leaves_no_trace(b, add, expected):
    before = b.getModelProto()
    assert message(add, b) == expected
    assert b.getModelProto() == before


def test_other_mistakes_name_the_node_or_the_tensor(b):
    assert "node 'sum'" in message(b.aiOnnx.add, ["x", "w"], "sum")
    assert "node 'pool'" in message(b.aiOnnx.lppool, ["x"], [2], debugContext="pool")
    assert "'group'" in message(b.aiOnnx.conv, ["x", "w"], group="two")
    assert "'text'" in message(b.addInitializedInputTensor, np.array(["a"]), "text")
    assert "FLOAT32" in message(b.addInputTensor, "FLOAT32", [1])
    assert "[-1, 2]" in message(b.addInputTensor, "FLOAT", [-1, 2])
    k = b.aiOnnx.constant(np.array([9]))
    assert message(b.aiOnnx.topk, ["x", k]).startswith("Cannot take top-9 on dim of size 8")
    assert b.aiOnnx.add(["x", "x"]) == "Add:0"


def test_graphcore_ops_become_their_nodes(b):
    ops = b.aiGraphcore
    labels = b.addInputTensor("INT32", [2, 4, 9])
    gamma = b.addInputTensor("FLOAT", [4])
    ops.l1loss(["x"], 0.5, popart.ReductionType.NoReduction)
    ops.nllloss(["x", labels], ignoreIndex=3)
    ops.groupnormalization(["x", gamma, gamma], 2)
    ops.scale(["x"], 2)
    ops.reducemedian(["x"], axes=(), keepdims=False)
    ops.multiconv([["x", "w"], ["x", "w"]], strides=[[], [2, 3]], enableConvDithering=[True, 0])
    model = model_of(b)
    onnx.checker.check_model(model)
    assert {node.domain for node in model.graph.node} == {"ai.graphcore"}
    assert [(node.op_type, len(node.output), attributes(node)) for node in model.graph.node] == [
        ("L1", 1, {"lambda": 0.5, "reduction": b"None"}),
        ("Nll", 1, {"ignoreIndex": 3, "inputIsLogProbability": 0, "reduction": b"Mean"}),
        ("GroupNormalization", 3, {"num_groups": 2}),
        ("Scale", 1, {"scale": 2.0}),
        ("ReduceMedian", 2, {"axes": [], "keepdims": 0}),
        (
            "MultiConv",
            2,
            {"numConvs": 2, "strides": [1, 1, 2, 3], "__enable_conv_dithering": [1, 0]},
        ),
    ]
    assert model.graph.node[-1].input == ["x", "w", "", "x", "w", ""]


def test_subgraphs_are_valid_onnx():
    b = popart.Builder(opsets=OPSET11)
    x = b.addInputTensor("FLOAT", [2], "x")
    body = b.createSubgraphBuilder()
    body.setGraphName("body")
    body.addInputTensor("INT64", [])
    going = body.addInputTensor("BOOL", [])
    total = body.addUntypedInputTensor()
    body.addOutputTensor(body.aiOnnx.identity([going]))
    body.addOutputTensor(body.aiOnnx.add([total, x]))
    true = b.aiOnnx.constant(np.array(True))
    [looped] = b.aiOnnx.loop([b.aiOnnx.constant(np.array(3)), true, x], 1, body)

    branches = [b.createSubgraphBuilder(), b.createSubgraphBuilder()]
    for branch, op in zip(branches, ("relu", "neg"), strict=True):
        branch.addInputTensorFromParentGraph(x)
        branch.addOutputTensor(getattr(branch.aiOnnx, op)([x]))
    [chosen] = b.aiOnnx.logical_if([true], 1, *branches)
    assert b.getTensorShape(chosen) == [2]
    b.addOutputTensor(looped)
    b.addOutputTensor(chosen)
    feed = {"x": np.array([1, 2], np.float32)}
    results = onnxruntime.InferenceSession(b.getModelProto()).run(None, feed)
    np.testing.assert_array_equal(results, [[4, 8], [-1, -2]])
    assert message(b.aiOnnx.relu, [total]).startswith("Unknown tensor")

    b.aiGraphcore.call([x], 1, branches[0])
    assert [value.name for value in model_of(b).graph.node[-1].attribute[0].g.input] == [x]


def test_hints_become_attributes(b):
    with b.virtualGraph(1), b.pipelineStage(2):
        assert b.getVirtualGraph() == 1
        y = b.aiOnnx.conv(["x", "w"])
    assert not b.hasVirtualGraph()
    b.setAvailableMemoryProportion(y, 1)
    b.setAvailableMemoryProportion({y}, 0.25)
    b.setPartialsType(y, "HALF")
    b.setEnableConvDithering(y, True)
    b.executionPhase(y, 3)
    b.recomputeOutputInBackwardPass(y)
    assert b.getPartialsType(y) == "HALF"
    assert attributes(model_of(b).graph.node[0]) == {
        "__ipu_number": 1,
        "__pipeline_stage": 2,
        "__available_memory": 0.25,
        "__partials_type": b"HALF",
        "__enable_conv_dithering": 1,
        "__execution_phase": 3,
        "__recompute_output_in_backward_pass": int(popart.RecomputeType.Recompute),
    }


def test_misplaced_hints_are_refused(b):
    y = b.aiOnnx.relu(["x"])
    values, _ = b.aiGraphcore.reducemedian(["x"])
    assert message(b.virtualGraph, values, 0) == (
        "Could not find a node with outputs ReduceMedian:0. Must specify all outputs of a node"
    )
    assert message(b.setAvailableMemoryProportion, y, 0).endswith("must be in (0,1]")
    assert message(b.setPartialsType, y, "half").endswith("Conv, MatMul; but was given: Relu")
    assert message(b.setEnableConvDithering, y, 2) == "enableConvDithering must be a bool value"
    assert message(b.setEnableConvDithering, y, 1).endswith("convolutions but was given: Relu")


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("Int64", 7),
        ("Int64Vector", [1, 2]),
        ("Float", 0.5),
        ("FloatVector", [0.5, 2.0]),
        ("String", "é"),
        ("StringVector", ["a", "b"]),
    ],
)
def test_node_attributes_round_trip(b, kind, value):
    y = {b.aiOnnx.relu(["x"])}
    b.addNodeAttribute("mine", value, y)
    assert getattr(b, f"get{kind}NodeAttribute")("mine", y) == value
    assert b.getAllNodeAttributeNames(y) == ["mine"]
    assert message(b.addNodeAttribute, "mine", value, y) == "Node already has attribute mine."
    b.removeNodeAttribute("mine", y)
    assert not b.nodeHasAttribute("mine", y)


def test_a_saved_model_can_be_extended_and_run(tmp_path):
    first = popart.Builder(opsets=OPSET11)
    weights = np.arange(6, dtype=">f4").reshape(2, 3).T
    x = first.addInputTensor("FLOAT", [3, 2])
    y = first.aiOnnx.add([x, first.addInitializedInputTensor(weights)])
    first.saveModelProto(tmp_path / "model.onnx")
    second = popart.Builder(str(tmp_path / "model.onnx"))
    z = second.aiOnnxOpset11.add([y, y])
    assert z == "Add:0/1"
    result = run(session(second, [z]), {x: np.ones((3, 2), np.float32)})
    np.testing.assert_array_equal(result[z], 2 * (weights + 1))

    assert "missing.onnx" in message(popart.Builder, str(tmp_path / "missing.onnx"))
    assert "ONNX model" in message(popart.Builder, b"\xff" * 9)
    assert "model.onnx" in message(first.saveModelProto, tmp_path / "model.onnx" / "in_a_file")
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]
