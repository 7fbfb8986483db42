import re

import numpy as np
import pytest

import popart
from harness.popart_sessions import device, dot_product, run, session, weight

W = np.array([[1, -2, 3], [4, 5, -6]], np.float32)
Y = "Mul:0"


def refused(text):
    return pytest.raises(popart.popart_exception, match=re.escape(text))


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("inputs", "anchor", "text"),
    [
        ({}, W, "No tensor x provided"),
        ({"x": W[0]}, W, "input elements for Tensor x. Expected 6, but received 3."),
        ({"x": W.astype(np.float64)}, W, "tensor x. User provided: float64"),
        ({"x": W.view(np.int32)}, W, "tensor x. User provided: int32"),
        ({"x": [[1], [2, 3]]}, W, "'x' is not an array"),
        ({"x": np.ma.masked_less(W, 0)}, W, "'x' has masked elements"),
        ({"x": W}, None, f"No tensor {Y} provided"),
        ({"x": W}, W[0], f"output elements for Tensor {Y}. Expected 6, but received 3."),
        ({"x": W}, W.astype(np.float16), f"tensor {Y}. User provided: float16"),
        ({"x": W}, W.tolist(), f"'{Y}' is filled in place"),
        ({"x": W}, read_only(W), f"'{Y}' is read-only"),
    ],
)
def test_a_refused_run_names_the_tensor_and_changes_nothing(inputs, anchor, text):
    builder, y, loss = dot_product(W)
    made = session(builder, [y], loss)
    with refused(text):
        made.run(popart.PyStepIO(inputs, {} if anchor is None else {y: anchor}))
    np.testing.assert_array_equal(run(made, {"x": W})[y], W * W)


@pytest.mark.parametrize(
    "arrange",
    [
        np.asfortranarray,
        lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
        lambda a: np.repeat(a, 2, 1)[:, ::2],
        lambda a: a.astype(">f4"),
    ],
)
def test_arrays_of_any_layout_are_read_and_filled(arrange):
    builder, y, _ = dot_product(W)
    made = session(builder, [y], constantWeights=False)
    made.writeWeights(popart.PyWeightsIO({"w": arrange(W + 1)}))
    made.weightsFromHost()
    x, output, weights = arrange(W), arrange(0 * W), arrange(0 * W)
    x.flags.writeable = False
    made.run(popart.PyStepIO({"x": x}, {y: output}))
    made.readWeights(popart.PyWeightsIO({"w": weights}))
    np.testing.assert_array_equal(output, W * (W + 1))
    np.testing.assert_array_equal(weights, W + 1)


def test_wide_integers_are_narrowed_only_if_they_fit(recwarn):
    builder = popart.Builder()
    y = builder.aiOnnx.add(
        [builder.addInputTensor("INT32", [2], "x"), builder.aiOnnx.constant(np.int32(1))]
    )
    made = session(builder, [y])
    with refused("Tensor x holds 2147483648"):
        run(made, {"x": np.array([0, 2**31])})
    for _ in range(2):
        assert run(made, {"x": np.array([-(2**31), 7])})[y].tolist() == [1 - 2**31, 8]
    assert len(recwarn) == 1


def test_refused_weights_change_nothing():
    builder, y, loss = dot_product(W)
    made = session(builder, [y], loss)
    with refused("'x' is not a weight"):
        made.writeWeights(popart.PyWeightsIO({"w": 0 * W, "x": W}))
    with refused("elements for Tensor w. Expected 6, but received 3"):
        made.resetHostWeights(dot_product(W[0])[0].getModelProto())
    with refused("'w' is read-only"):
        made.readWeights(popart.PyWeightsIO({"w": read_only(W)}))
    made.weightsFromHost()
    np.testing.assert_array_equal(weight(made, "w"), W)


@pytest.mark.parametrize("specific", [False, True])
def test_an_optimizer_out_of_range_changes_nothing(specific):
    def adam(rate, beta1):
        made = popart.Adam({"defaultLearningRate": (rate, False), "defaultBeta1": (0.9, False)})
        if specific:
            made.insertSpecific("w", {"beta1": (beta1, False)})
            return made
        return popart.Adam({"defaultLearningRate": (rate, False), "defaultBeta1": (beta1, False)})

    builder, y, loss = dot_product(W)
    made = session(builder, [y], loss, adam(0.5, 0.9))
    made.updateOptimizerFromHost(adam(0.25, 0.8))
    with refused("'beta1' is 1, and must be at least 0 and below 1"):
        made.updateOptimizerFromHost(adam(8, 1))
    run(made, {"x": W})
    np.testing.assert_allclose(weight(made, "w"), W - 0.25 * np.sign(W), rtol=1e-5)


def test_a_fault_leaves_no_gradients_for_the_next_run():
    builder, y, _ = dot_product(W)
    labels = builder.addInputTensor("INT32", [2], "labels")
    loss = builder.aiGraphcore.nllloss([y, labels], inputIsLogProbability=True)
    made = session(builder, [loss], loss, enableGradientAccumulation=True, accumulationFactor=2)
    x = np.ones((2, 2, 3), np.float32)
    with pytest.raises(popart.poplar_exception, match="the index 9 is out of range"):
        run(made, {"x": x, labels: np.array([[0, 0], [0, 9]], np.int32)})
    run(made, {"x": x, labels: np.ones((2, 2), np.int32)})
    np.testing.assert_array_equal(weight(made, "w") - W, [[0, 0.125, 0]] * 2)


def test_a_weight_among_the_inputs_is_pointed_out():
    builder, y, _ = dot_product(W)
    with pytest.warns(UserWarning, match="The weight w is ignored"):
        anchors = run(session(builder, [y]), {"x": W, "w": 0 * W})
    np.testing.assert_array_equal(anchors[y], W * W)


def test_calls_out_of_order_are_refused():
    builder, y, loss = dot_product(W)
    flow = popart.DataFlow(1, [y])
    made = popart.TrainingSession(builder.getModelProto(), flow, loss, popart.SGD(), device())
    with refused("Must call prepareDevice before run"):
        run(made, {"x": W})
    made.prepareDevice()
    with refused("Must call weightsFromHost before run as the model has initializers"):
        run(made, {"x": W})
    with refused("Must call run before getCycleCount."):
        made.getCycleCount()
    made.weightsFromHost()
    run(made, {"x": W})
    with refused("'instrumentWithHardwareCycleCounter' must be set to true"):
        made.getCycleCount()


@pytest.mark.parametrize(
    ("mistake", "text"),
    [
        (lambda b: session(b, ["typo"]), "Anchor tensor `typo' not in Ir Tensors. "),
        (lambda b: session(b, ["Gradient___w"]), "Anchor tensor `Gradient___w' not in Ir"),
        (lambda b: session(b, [Y], Y), f"Loss tensor, '{Y}', must be a scalar tensor"),
        (lambda b: session(b, [Y], "typo"), "loss tensor 'typo'"),
        (lambda b: session(b, [Y], batches=0), "'Batches per step' must be greater than zero"),
        (
            lambda b: session(b, {Y: popart.AnchorReturnType("EveryN", 2)}, batches=3),
            "Return period must be a factor of the number of batches per step",
        ),
        (lambda b: popart.AnchorReturnType("Some"), "Invalid anchor return type ID supplied: Some"),
        (lambda b: popart.SGD({"lr": (1, True)}), "Invalid optimizer key 'lr'"),
        (lambda b: popart.ConstSGD(float("nan")), "'defaultLearningRate' is nan"),
        (lambda b: popart.SGD({}, [object()]), "clip_norm_settings"),
        (lambda b: popart.SGD(0.1), "table of values must be a Mapping, not 0.1"),
        (lambda b: session(b, []), "no anchors computes nothing"),
        (lambda b: session(b, [Y], constantWeights="no"), "constantWeights must be a bool"),
        (lambda b: session(b, [Y], virtualGraphMode=7), "must be a VirtualGraphMode, not 7"),
        (lambda b: session(b, [Y], accumulationFactor="2"), "accumulationFactor must be an int"),
        (lambda b: session(b, [Y], matmulOptions=None), "matmulOptions must be a dict"),
        (lambda b: session(b, [Y]).setRandomSeed(1.5), "the seed 1.5 is not an integer"),
        (
            lambda b: popart.InferenceSession(
                b.getModelProto(), popart.DataFlow(1, [Y]), device(), None, popart.SessionOptions()
            ),
            "patterns must be a Patterns",
        ),
        (lambda b: device(0), "tilesPerIPU must be a positive integer"),
        (lambda b: session(b, [Y], accumulationFactor=2), "enableGradientAccumulation is false"),
        (lambda b: session(b, [Y], convolutionOptions={"speed": "11"}), "'speed'"),
        (lambda b: session(b, [Y], matmulOptions={"speed": "11"}), "'speed'"),
    ],
)
def test_mistakes_in_setting_up(mistake, text):
    with refused(text):
        mistake(dot_product(W)[0])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("enableFloatingPointChecks", True),
        ("syntheticDataMode", popart.SyntheticDataMode.Zeros),
        ("virtualGraphMode", popart.VirtualGraphMode.ExecutionPhases),
        ("numIOTiles", 32),
    ],
)
def test_options_without_effect_are_refused_by_name(name, value):
    with refused(f"'{name}'"):
        session(dot_product(W)[0], [Y], **{name: value})


def test_a_misspelt_option_is_an_error():
    with pytest.raises(AttributeError, match="enablePipelineing"):
        popart.SessionOptions().enablePipelineing = True


def test_a_model_that_does_not_fit_says_where():
    builder = popart.Builder()
    y = builder.aiOnnx.relu([builder.addInputTensor("FLOAT", [1000, 1000], "huge")])
    with pytest.raises(popart.OutOfMemoryException) as caught:
        session(builder, [y], tiles=1)
    assert "huge" in caught.value.getSummaryReport()
