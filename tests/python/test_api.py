"""Compiling, running, saving and asking, through the ipusim package."""

import json
import pickle
import subprocess
import sys
import tomllib

import numpy as np
import pytest

import ipusim
from harness.command import ROOT, succeed, write_case
from harness.models import Const, graph, node, op

X = np.float32([[1, -2, 3], [-4, 5, -6]])
RELU = op("Relu", X)


def run(model, inputs, **settings):
    with ipusim.Device(ipusim.compile(model, tiles=4, **settings)) as device:
        return device.run(inputs)


def symbolic_relu():
    model = op("Relu", X).model
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    return model


def test_package_and_command_give_the_same_bytes(tmp_path):
    done = succeed(*write_case(RELU, tmp_path), "--profile", tmp_path / "profile.json")
    succeed("compile", tmp_path / "model.onnx", "--tiles", 4, "-o", tmp_path / "a.ipux")
    result = run(RELU.model, RELU.inputs)
    np.testing.assert_array_equal(result.outputs["y0"], np.maximum(X, 0), strict=True)
    assert result.profile == json.loads((tmp_path / "profile.json").read_text())
    assert result.cycles == result.profile["cycles"]["total"] > 0
    assert done.stdout.startswith(result.summary)
    path = tmp_path / "model.onnx"
    for model in (path, str(path), path.read_bytes(), RELU.model):
        assert bytes(ipusim.compile(model, tiles=4)) == (tmp_path / "a.ipux").read_bytes()


def test_saved_and_pickled_programs_run(tmp_path):
    program = ipusim.compile(RELU.model, target="mk1", tiles=3)
    path = tmp_path / "новая папка" / "a \udcff.ipux"
    program.save(path)
    for copy in (ipusim.load(path), pickle.loads(pickle.dumps(program))):
        assert copy.target == ipusim.resolve_target("mk1", 3)
        outputs = ipusim.Device(copy, engine="reference", threads=1).run(RELU.inputs).outputs
        np.testing.assert_array_equal(outputs["y0"], np.maximum(X, 0))


def test_ports_keep_the_models_order_and_types():
    nodes = [node("Relu", "x", "z"), node("Add", "n n", "a")]
    case = graph(nodes, "z a", x=X, n=np.int64([7]))
    program = ipusim.compile(case.model, tiles=4)
    assert list(program.inputs.items()) == [("x", (np.float32, (2, 3))), ("n", (np.int64, (1,)))]
    assert list(program.outputs.items()) == [("z", (np.float32, (2, 3))), ("a", (np.int64, (1,)))]
    assert list(ipusim.Device(program).run(case.inputs).outputs) == ["z", "a"]
    assert program.variables == {}


def test_target_may_be_a_dict_or_a_file(tmp_path):
    fields = {"base": "mk2", "tiles": 6, "sync_cycles": 1000}
    (tmp_path / "slow.json").write_text(json.dumps(fields))
    usual = run(RELU.model, RELU.inputs).cycles
    slow = run(RELU.model, RELU.inputs, target=fields).cycles
    assert usual < slow == run(RELU.model, RELU.inputs, target=tmp_path / "slow.json").cycles
    assert ipusim.resolve_target()["tiles"] == 1472
    fields = ipusim.resolve_target({"tiles": np.int64(4), "clock_hz": np.float32(1e9)})
    assert (fields["tiles"], fields["clock_hz"]) == (4, 1e9)
    assert {"mk1", "mk2", "bow", "c600"} <= set(ipusim.target_presets())


@pytest.mark.parametrize(
    "fix", [{"dims": {"batch": np.int64(5)}}, {"input_shapes": {"x0": [5, 3]}}]
)
def test_open_shapes_are_fixed(fix):
    assert ipusim.model_inputs(symbolic_relu()) == {"x0": (np.float32, ("batch", 3), False)}
    assert ipusim.infer_types(symbolic_relu(), **fix)["y0"] == (np.float32, (5, 3))
    assert ipusim.compile(symbolic_relu(), tiles=4, **fix).outputs["y0"].shape == (5, 3)


def test_constants_are_compiled_in():
    top_k = op("TopK", X, np.int64([1]), outputs=2).model
    assert ipusim.model_inputs(top_k)["x1"].fixes_shape
    assert run(top_k, {"x0": X}, constants={"x1": [2]}).outputs["y1"].tolist() == [[2, 0], [1, 0]]
    added = run(op("Add", X, np.float32(0)).model, {"x0": X}, constants={"x1": 0.5})
    np.testing.assert_array_equal(added.outputs["y0"], X + 0.5)


def test_types_are_inferred_for_a_model_with_no_outputs():
    case = graph([node("Transpose", "x", "t")], "", x=X)
    assert ipusim.infer_types(case.model) == {"x": (np.float32, (2, 3)), "t": (np.float32, (3, 2))}
    assert {"Conv", "ai.graphcore::MultiConv"} <= set(ipusim.supported_ops())


def test_training_keeps_weights_and_takes_a_new_rate():
    nodes = [node("Mul", "x w", "p"), node("ReduceSum", "p", "loss", keepdims=0)]
    case = graph(nodes, "loss", x=X[0], w=Const(np.ones(3, np.float32)))
    training = ipusim.Training("loss", "sgd", {"learning_rate": ipusim.Hyperparameter(0.5)})
    step = ipusim.Step(2, returns={"loss": ipusim.AnchorReturn("final")}, training=training)
    program = ipusim.compile(case.model, tiles=4, anchors=["Gradient___w"], step=step)
    assert program.variables["w"] == (np.float32, (3,))
    with ipusim.Device(program) as device:
        outputs = device.run({"x": X}).outputs
        assert outputs["loss"] == X[1] @ (1 - X[0] / 2)
        np.testing.assert_array_equal(outputs["Gradient___w"], X)
        np.testing.assert_array_equal(device.read_variable("w"), 1 - X.sum(0) / 2)
        device.write_variable("Hyper___learning_rate", 2.0)
        device.write_variable("w", np.zeros(3))
        device.run({"x": X})
        np.testing.assert_array_equal(device.read_variable("w"), -2 * X.sum(0))
        with pytest.raises(ipusim.Error, match="no variable 'ghost'"):
            device.read_variable("ghost")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"ipus": 0}, "ipus"),
        ({"precision": "fp3"}, "precision"),
        ({"target": "mk9"}, "mk9"),
        ({"target": 2}, "target must be"),
        ({"tiles": 0}, "tiles"),
        ({"tiles": 4.5}, "tiles must be an integer, not 4.5"),
        ({"tiles": 2**70}, "tiles"),
        ({"dims": {"batch": "many"}}, "dims must be"),
        ({"dims": {"ghost": 1}}, "ghost"),
        ({"constants": {"ghost": 1}}, "ghost"),
        ({"options": {"partialsType": "double"}}, "partialsType"),
        ({"options": ["a=b"]}, "options must be a dict"),
        ({"anchors": "y0"}, "anchors must be a list of names"),
        ({"anchors": ["ghost"]}, "ghost"),
        ({"step": {}}, "step must be an ipusim.Step"),
        ({"step": ipusim.Step(1.5)}, "batches_per_step must be an integer"),
        ({"step": ipusim.Step(returns={"y0": "all"})}, "AnchorReturn"),
        ({"step": ipusim.Step(training=ipusim.Training("y0", "newton"))}, "'adam'.*not 'newton'"),
        ({"model": None}, "not NoneType"),
        ({"model": b"\xff\xfe rubbish"}, "not a valid ONNX model"),
        ({"model": "absent \udcff.onnx"}, "absent"),
        ({"model": "a\0b"}, "null"),
    ],
)
def test_bad_compile_argument_is_named(settings, words):
    with pytest.raises(ipusim.Error, match=words):
        ipusim.compile(**{"model": RELU.model, "tiles": 4, **settings})


@pytest.mark.parametrize(
    "settings", [{"engine": "warp"}, {"engine": None}, {"threads": 0}, {"threads": "2"}]
)
def test_bad_device_argument_is_named(settings):
    with pytest.raises(ipusim.Error, match=f"{next(iter(settings))} must be"):
        ipusim.Device(ipusim.compile(RELU.model, tiles=4), **settings)


def test_bad_seeds_and_paths_are_named():
    program = ipusim.compile(RELU.model, tiles=4)
    with pytest.raises(ipusim.Error, match="saved to must be a path, not None"):
        program.save(None)
    for seed in (1.5, "1", -1):
        with pytest.raises(ipusim.Error, match=f"the seed {seed!r} is not an integer from 0"):
            ipusim.Device(program).set_random_seed(seed)


def test_models_and_programs_are_not_confused():
    program = ipusim.compile(RELU.model, tiles=4)
    with pytest.raises(ipusim.Error, match=r"ipusim\.load"):
        ipusim.compile(bytes(program))
    with pytest.raises(ipusim.Error, match=r"ipusim\.compile"):
        ipusim.Device(RELU.model)
    with pytest.raises(ipusim.Error, match="the data"):
        ipusim.load(bytes(program)[:-9])


def test_errors_have_their_own_classes_and_leave_the_device_usable():
    with pytest.raises(ipusim.OutOfMemoryError, match="tile"):
        ipusim.compile(op("Relu", np.zeros(10**6, np.float32)).model, tiles=1)
    device = ipusim.Device(ipusim.compile(RELU.model, tiles=4))
    first = device.run(RELU.inputs)
    with pytest.raises(ipusim.Fault, match="limit of 9 cycles"):
        device.run(RELU.inputs, max_cycles=9)
    with pytest.raises(ipusim.Error, match=r"'x0' .* is missing"):
        device.run()
    assert device.run(RELU.inputs).profile == first.profile


def test_closed_device_says_so_and_its_results_live_on():
    with ipusim.Device(ipusim.compile(RELU.model, tiles=4)) as device:
        result = device.run(RELU.inputs)
    assert device.closed
    device.close()
    for use in (
        lambda: device.run(RELU.inputs),
        lambda: device.read_variable("w"),
        device.__enter__,
    ):
        with pytest.raises(ipusim.Error, match="closed"):
            use()
    assert result.profile["cycles"]["total"] == result.cycles


def test_module_is_the_command():
    command = [sys.executable, "-m", "ipusim"]
    settings = {"cwd": ROOT / "python", "capture_output": True, "text": True}
    assert subprocess.run([*command, "targets"], **settings).stdout == succeed("targets").stdout
    assert subprocess.run([*command, "run", "absent.onnx"], **settings).returncode == 2


def test_wheel_and_library_have_one_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert ipusim.__version__ == project["version"]
