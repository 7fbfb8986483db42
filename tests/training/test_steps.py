"""Batches, anchors and states, and the options that are refused."""

import re

import numpy as np
import pytest

import ipusim
from harness.data import small_integers
from harness.models import Const, graph, ints, node
from ipusim import AnchorReturn, Hyperparameter, ParameterGroup, Step, Training

W = np.array([1, 2, 3], np.float32)
NODES = [node("Mul", "x w", "y"), node("ReduceSum", "y axes", "loss", keepdims=0)]
MODEL = graph(NODES, "y", x=W, w=Const(W), axes=ints(0), count=Const(np.int32(4))).model


def load(step, anchors=(), model=MODEL, tiles=4):
    return ipusim.Device(ipusim.compile(model, tiles=tiles, anchors=anchors, step=step))


@pytest.mark.parametrize("factor", [1, 2])
@pytest.mark.parametrize("period", [1, 2, 6])
def test_return_types(rng, factor, period):
    returns = {
        "x": AnchorReturn("final"),
        "loss": AnchorReturn("sum"),
        "Gradient___w": AnchorReturn("every_n", period),
    }
    training = Training("loss", hyperparameters={"learning_rate": 0}, accumulation_factor=factor)
    device = load(Step(6, returns, training=training), list(returns))
    for _ in range(2):
        x = small_integers(rng, (6 * factor, 3), np.float32)
        outputs = device.run({"x": x}).outputs
        assert list(outputs) == ["y", *returns]
        due = x.reshape(6, factor, 3)[period - 1 :: period].reshape(-1, 3)
        for actual, expected in zip(
            outputs.values(), [x * W, x[-1], (x * W).sum(), due], strict=True
        ):
            np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("kind", ["all", "final", "sum", "every_n"])
def test_one_batch_has_no_leading_axis(kind):
    outputs = load(Step(returns={"y": AnchorReturn(kind)})).run({"x": W}).outputs
    assert outputs["y"].tolist() == [1, 4, 9]


@pytest.mark.parametrize("tiles", [1, 1472])
def test_states_are_anchored_before_their_update(tiles):
    training = Training("loss", hyperparameters={"learning_rate": 1}, accumulation_factor=2)
    device = load(Step(2, training=training), ["w", "Accum___w"], tiles=tiles)
    outputs = device.run({"x": np.ones((4, 3), np.float32)}).outputs
    assert outputs["w"][:, 0].tolist() == [1, 1, -1, -1]
    assert outputs["Accum___w"][:, 0].tolist() == [1, 2, 1, 2]
    assert device.read_variable("w").tolist() == [-3, -2, -1]


def test_the_host_writes_weights_for_inference():
    assert load(Step()).program.variables == {}
    device = load(Step(constant_weights=False, states=["count"]))
    assert set(device.program.variables) == {"w", "count"}
    assert device.read_variable("count") == 4
    device.write_variable("w", -W)
    assert device.run({"x": W}).outputs["y"].tolist() == [-1, -4, -9]


@pytest.mark.parametrize(
    "options", [{"batches_per_step": 3}, {"training": Training("loss", accumulation_factor=3)}]
)
def test_a_buffer_changes_with_each_micro_batch(options):
    device = load(Step(updates={"w": "y"}, **options))
    outputs = device.run({"x": np.full((3, 3), 2, np.float32)}).outputs
    assert outputs["y"][:, 0].tolist() == [2, 4, 8]
    assert device.read_variable("w").tolist() == [8, 16, 24]


def test_hyperparameters_exist_with_no_weights_to_train():
    rate = {"learning_rate": Hyperparameter(0.5)}
    device = load(Step(training=Training("loss", hyperparameters=rate, frozen=["w"])))
    assert device.read_variable("Hyper___learning_rate") == 0.5


def trains(**options):
    return Step(training=Training("loss", **options))


@pytest.mark.parametrize(
    ("step", "anchors", "message"),
    [
        (Step(0), [], "'Batches per step' must be greater than zero"),
        (Step(4, {"y": AnchorReturn("every_n", 3)}), [], "Return period must be a factor of the"),
        (Step(4, {"y": AnchorReturn("every_n", 0)}), [], "Return period must be a factor of the"),
        (Step(2, {"z": AnchorReturn()}), [], "'z' has a return type, but it is neither"),
        (Step(), ["z"], "Anchor tensor `z' not in Ir Tensors. "),
        (Step(), ["Gradient___w"], "Only training has gradients"),
        (trains(), ["Gradient___z"], "Anchor tensor `Gradient___z' not in Ir Tensors. "),
        (Step(training=Training("y")), [], "Loss tensor, 'y', must be a scalar tensor"),
        (Step(training=Training("z")), [], "the loss 'z' is not among"),
        (Step(states=["x"]), [], "the state 'x' is not among the model's initializers"),
        (Step(states=["axes"]), [], "'axes' fixes a shape"),
        (Step(updates={"w": "loss"}), [], "cannot take the value of 'loss', which is f32[]"),
        (trains(accumulation_factor=0), [], "the accumulation factor is 0"),
        (trains(frozen=["z"]), [], "the frozen weight 'z'"),
        (trains(hyperparameters={"beta1": 0.5}), [], "no hyper-parameter 'beta1'"),
        (trains(hyperparameters={"loss_scaling": 0}), [], "'loss_scaling' is 0, and must be"),
        (trains(hyperparameters={"momentum": np.nan}), [], "'momentum' is nan"),
        (trains(groups=[ParameterGroup("g", ["w"], {"loss_scaling": 2})]), [], "'g' sets loss_s"),
        (trains(groups=[ParameterGroup(n, ["w"], {}) for n in "ab"]), [], "more than one"),
    ],
)
def test_refusals(step, anchors, message):
    with pytest.raises(ipusim.Error, match=re.escape(message)):
        load(step, anchors)
