import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import popart
from harness.data import small_integers
from harness.popart_sessions import dot_product, run, session, weight

W = np.array([1, -2, 3, 0.5], np.float32)
ROOT = Path(__file__).parents[2]


def variable(**values):
    return {key: (value, False) for key, value in values.items()}


@pytest.mark.parametrize(
    ("optimizer", "reference"),
    [
        (popart.ConstSGD(0.1, 0.2, 8), lambda p: torch.optim.SGD(p, 0.1, weight_decay=0.2)),
        (
            popart.SGD(variable(defaultMomentum=0.8, defaultVelocityScaling=4, lossScaling=16)),
            lambda p: torch.optim.SGD(p, 0.1, momentum=0.8),
        ),
        (
            popart.SGD({"defaultMomentum": (0.5, True), "nesterov": (1, True)}),
            lambda p: torch.optim.SGD(p, 0.1, momentum=0.5, nesterov=True),
        ),
        (
            popart.Adam(variable(defaultWeightDecay=0.1, defaultBeta1=0.8)),
            lambda p: torch.optim.AdamW(p, 0.1, (0.8, 0.999), 1e-6, 0.1),
        ),
        (
            popart.Adam(
                variable(defaultWeightDecay=0.1),
                weight_decay_mode=popart.WeightDecayMode.L2Regularization,
            ),
            lambda p: torch.optim.Adam(p, 0.1, eps=1e-6, weight_decay=0.1),
        ),
    ],
)
def test_ten_updates_match_torch(rng, optimizer, reference):
    builder, _, loss = dot_product(W)
    made = session(builder, [], loss, optimizer, batches=5)
    w = torch.tensor(W, requires_grad=True)
    theirs = reference([w])
    for x in rng.standard_normal((2, 5, 4), np.float32):
        run(made, {"x": x})
        for batch in x:
            w.grad = torch.tensor(batch)
            theirs.step()
    np.testing.assert_allclose(weight(made, "w"), w.detach(), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("reduction", ["Sum", "Mean"])
def test_gradients_accumulate_before_each_update(rng, reduction):
    builder, _, loss = dot_product(W)
    made = session(
        builder,
        ["Gradient___w", "Gradient___x"],
        loss,
        batches=2,
        enableGradientAccumulation=True,
        accumulationFactor=4,
        accumulationAndReplicationReductionType=popart.ReductionType[reduction],
    )
    x = small_integers(rng, (2, 4, 4), np.float32)
    result = run(made, {"x": x})
    steps = 0.125 * (x.sum(1) if reduction == "Sum" else x.mean(1))
    np.testing.assert_array_equal(result["Gradient___w"], x)
    np.testing.assert_array_equal(result["Gradient___x"], [[W] * 4, [W - steps[0]] * 4])
    np.testing.assert_array_equal(weight(made, "w"), W - steps.sum(0))


def test_the_optimizer_is_updated_without_compiling():
    def sgd(default, specific):
        optimizer = popart.SGD(variable(defaultLearningRate=default))
        optimizer.insertSpecific("bias", variable(learningRate=specific))
        return optimizer

    builder, y, _ = dot_product(W)
    y = builder.aiOnnx.add([y, builder.addInitializedInputTensor(W, "bias")])
    loss = builder.aiGraphcore.identityloss([y], popart.ReductionType.Sum)
    made = session(builder, [loss], loss, sgd(1, 2))
    ones = {"x": np.ones(4, np.float32)}
    run(made, ones)
    made.updateOptimizerFromHost(sgd(4, 8))
    with_momentum = sgd(0, 0)
    with_momentum.defaults["momentum"] = popart.OptimizerValue(0.9)
    for other, why in [
        (popart.Adam(), "it is adam"),
        (popart.SGD(), "specific learning_rate of bias"),
        (with_momentum, "momentum is the constant 0"),
    ]:
        with pytest.raises(popart.popart_exception, match=why):
            made.updateOptimizerFromHost(other)
    run(made, ones)
    np.testing.assert_array_equal(weight(made, "w"), W - 5)
    np.testing.assert_array_equal(weight(made, "bias"), W - 10)


@pytest.mark.parametrize("optimizer", [popart.Adam(), popart.SGD(variable(defaultMomentum=0.9))])
def test_a_saved_model_resumes_exactly(rng, tmp_path, optimizer):
    builder, y, loss = dot_product(W)
    first, second = ({"x": x} for x in rng.standard_normal((2, 4), np.float32))
    path = str(tmp_path / "checkpoint.onnx")
    original = session(builder, [loss], loss, optimizer)
    run(original, first)
    original.modelToHost(path)
    saved = weight(original, "w")
    np.testing.assert_array_equal(run(session(path, [y]), first)[y], saved * first["x"])

    reset = session(builder, [loss], loss, optimizer)
    reset.resetHostWeights(path)
    reset.weightsFromHost()
    run(original, second)
    for resumed in (reset, session(path, [loss], loss, optimizer)):
        run(resumed, second)
        np.testing.assert_array_equal(weight(resumed, "w"), weight(original, "w"))


def test_the_host_copy_changes_only_on_request():
    builder, _, loss = dot_product(W)
    made = session(builder, [loss], loss)
    run(made, {"x": W})
    host = np.empty(4, np.float32)
    made.readWeights(popart.PyWeightsIO({"w": host}))
    np.testing.assert_array_equal(host, W)
    np.testing.assert_array_equal(weight(made, "w"), W * 0.875)


def test_the_digits_example_learns(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(popart.__file__).parents[1]))
    command = [sys.executable, ROOT / "examples/digits/train.py"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert re.search(r"cycles per step: [1-9][\d,]+", printed)
    assert float(re.search(r"held-out images: ([\d.]+)%", printed)[1]) >= 95
