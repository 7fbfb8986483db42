import json

import numpy as np
import onnx
import pytest

import popart
from harness.data import small_integers
from harness.popart_sessions import device, dot_product, run, session, weight

W = np.array([[1, -2, 3], [4, 5, -6]], np.float32)
Return = popart.AnchorReturnType


@pytest.mark.parametrize(
    ("art", "expected"),
    [
        (Return("All"), lambda ys: ys),
        (Return("FINAL"), lambda ys: ys[-1]),
        (Return("Sum"), lambda ys: ys.sum(0)),
        (Return("EveryN", 2), lambda ys: ys[1::2]),
        (Return("EveryN", 6), lambda ys: ys[-1]),
    ],
)
def test_anchor_return_types(rng, art, expected):
    builder, y, total = dot_product(W)
    made = session(builder, {y: art, total: art, "x": art}, batches=6)
    for _ in range(2):
        x = small_integers(rng, (6, 2, 3), np.float32)
        result = run(made, {"x": x.ravel()})
        np.testing.assert_array_equal(result["x"], expected(x), strict=True)
        np.testing.assert_array_equal(result[y], expected(x * W), strict=True)
        np.testing.assert_array_equal(result[total], expected((x * W).sum((1, 2))), strict=True)


def test_batches_loop_on_the_device():
    builder, y, _ = dot_product(W)
    sessions = {n: session(builder, {y: Return("Final")}, batches=n) for n in (10, 20, 30)}
    assert len({made.getSummaryReport() for made in sessions.values()}) == 1
    for batches, made in sessions.items():
        run(made, {"x": np.ones((batches, 2, 3), np.float32)})
    a, b, c = (made.getCycleCount() for made in sessions.values())
    assert c - b == b - a > 0


def test_types_are_known_before_the_device_is_prepared():
    builder, y, loss = dot_product(W)
    options = popart.SessionOptions(enableGradientAccumulation=True, accumulationFactor=3)
    flow = popart.DataFlow(
        4, {"Gradient___x": Return("All"), y: Return("EveryN", 4), loss: Return("Final")}
    )
    made = popart.TrainingSession(
        builder.getModelProto(), flow, loss, popart.SGD(), device(), userOptions=options
    )
    shapes = {id: array.shape for id, array in made.initAnchorArrays().items()}
    assert shapes == {"Gradient___x": (4, 3, 2, 3), y: (3, 2, 3), loss: ()}
    assert made.getInfo(y) == popart.TensorInfo("FLOAT", [2, 3])


def test_inputs_that_no_anchor_needs_may_be_left_out():
    builder, y, _ = dot_product(W)
    builder.addOutputTensor(builder.aiOnnx.add([y, builder.addInputTensor("FLOAT", [1])]))
    np.testing.assert_array_equal(run(session(builder, [y]), {"x": W})[y], W * W)


def test_a_step_io_sees_its_arrays_change():
    builder, y, _ = dot_product(W)
    made = session(builder, [y])
    x, anchors = W.copy(), made.initAnchorArrays()
    stepio = popart.PyStepIO({"x": x}, anchors)
    x[:] = 2
    made.run(stepio)
    np.testing.assert_array_equal(anchors[y], 2 * W)


def test_inference_weights_change_unless_they_are_constant():
    builder, y, _ = dot_product(W)
    with pytest.raises(popart.popart_exception, match="resetHostWeights when constantWeights"):
        session(builder, [y]).resetHostWeights(builder.getModelProto())
    made = session(builder, [y], constantWeights=False)
    made.resetHostWeights(dot_product(2 * W)[0].getModelProto())
    np.testing.assert_array_equal(run(made, {"x": W})[y], W * W)
    made.weightsFromHost()
    np.testing.assert_array_equal(run(made, {"x": W})[y], 2 * W * W)
    made.writeWeights(popart.PyWeightsIO({"w": -W}))
    made.weightsFromHost()
    np.testing.assert_array_equal(run(made, {"x": W})[y], -W * W)
    np.testing.assert_array_equal(weight(made, "w"), -W)


def test_input_shape_info_fixes_open_shapes():
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float[N] x) => (float[N] y) { y = Relu(x) }'
    )
    shapes = popart.InputShapeInfo()
    shapes.add("x", popart.TensorInfo("FLOAT", [6]))
    flow = popart.DataFlow(1, ["y"])
    made = popart.InferenceSession(model.SerializeToString(), flow, device(), shapes)
    made.prepareDevice()
    np.testing.assert_array_equal(run(made, {"x": W})["y"], W.clip(0).ravel())


def test_reports_agree_with_the_cycle_count(tmp_path):
    builder, _, total = dot_product(W)
    engine = {"autoReport.all": "true", "autoReport.directory": str(tmp_path)}
    made = session(builder, [total], engineOptions=engine)
    run(made, {"x": W})
    profile = json.loads((tmp_path / "profile.json").read_text())
    assert profile["cycles"]["total"] == made.getCycleCount()
    report = made.getSummaryReport()
    assert f"{made.getCycleCount():,}" in report
    compute = [step["name"] for step in profile["steps"] if step["kind"] == "compute"]
    assert compute and all(f" OnTileExecute: {name}\n" in report for name in compute)


@pytest.mark.parametrize(
    ("make", "name", "tiles"),
    [
        (lambda m: m.createIpuModelDevice({}), "mk2", 4),
        (lambda m: m.createSimDevice({"tilesPerIPU": "7", "ipuVersion": "ipu1"}), "mk1", 7),
        (lambda m: m.createOfflineIPUDevice({"ipuVersion": "ipu21"}), "c600", 4),
        (lambda m: m.createCpuDevice(), "mk2", 1472),
        (lambda m: m.acquireAvailableDevice(1, 16), "mk2", 16),
        (lambda m: m.acquireDeviceById(m.enumerateDevices()[0].id), "mk2", 1472),
    ],
)
def test_every_device_is_a_simulated_ipu(tmp_path, monkeypatch, make, name, tiles):
    engine = {"autoReport.all": "true", "autoReport.directory": str(tmp_path)}
    monkeypatch.setenv("POPLAR_ENGINE_OPTIONS", json.dumps(engine))
    builder, y, _ = dot_product(W)
    with make(popart.DeviceManager()) as info:
        assert (info.isAttached, info.tilesPerIPU, info.numWorkerContexts) == (True, tiles, 6)
        made = popart.InferenceSession(builder.getModelProto(), popart.DataFlow(1, [y]), info)
        made.prepareDevice()
        np.testing.assert_array_equal(run(made, {"x": W})[y], W * W)
    assert not info.isAttached
    target = json.loads((tmp_path / "profile.json").read_text())["target"]
    assert (target["name"], target["tiles"]) == (name, tiles)


def test_patterns_are_recorded():
    patterns = popart.Patterns(["ConvDataGrad"]).enablePattern("Mine", True)
    assert patterns.enableRuntimeAsserts(False) is patterns
    assert patterns.isPatternEnabled("ConvDataGrad") and patterns.Mine and not patterns.InPlace
    patterns = popart.Patterns(popart.PatternsLevel.All)
    patterns.InPlace = False
    assert patterns.isPatternEnabled("PreUniRepl") and not patterns.isPatternEnabled("InPlace")


def test_printtensor_shows_each_batch_and_its_gradient(capsys):
    builder = popart.Builder()
    x = builder.addInputTensor("FLOAT", [2], "x")
    y = builder.aiGraphcore.printtensor([x], title="seen")
    assert builder.getTensorShape(y) == [2]
    square = builder.aiGraphcore.printtensor([builder.aiOnnx.mul([y, y])], print_gradient=0)
    loss = builder.aiGraphcore.identityloss([square], popart.ReductionType.Sum)
    made = session(builder, {y: Return("Sum")}, loss, batches=2)
    assert run(made, {x: np.array([[1, 2], [3, 4]], np.float32)})[y].tolist() == [4, 6]
    assert capsys.readouterr().err.splitlines() == [
        "seen: [1. 2.]",
        "seen_gradient: [2. 4.]",
        "Mul:0: [1. 4.]",
        "seen: [3. 4.]",
        "seen_gradient: [6. 8.]",
        "Mul:0: [ 9. 16.]",
    ]
