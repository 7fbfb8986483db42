"""PopART's ways to ask for recomputation."""

import numpy as np
import pytest

import popart
from harness.popart_sessions import run, session
from popart import RecomputationType

X = np.linspace(-1, 1, 256, dtype=np.float32)


def train(marked=(), checkpoints=(), **options):
    """Which of a chain of six Tanhs are recomputed, after checking the gradient."""
    builder = popart.Builder()
    y = builder.addInputTensor(popart.TensorInfo(X), "x")
    value, slope = X.astype(np.float64), 1
    for i in range(6):
        y = builder.aiOnnx.tanh([y], f"tanh{i}")
        value = np.tanh(value)
        slope = slope * (1 - value**2)
        if i in marked:
            builder.recomputeOutputInBackwardPass(y)
        if i in checkpoints:
            [y] = builder.checkpointOutput([y])
    loss = builder.aiGraphcore.identityloss([y], popart.ReductionType.Sum)
    trained = session(builder, ["Gradient___x"], loss, **options)
    np.testing.assert_allclose(run(trained, {"x": X})["Gradient___x"], slope, rtol=1e-5)
    return [i for i in range(6) if f"tanh{i}/recompute" in trained.getSummaryReport()]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, []),
        ({"marked": [1, 4]}, [1, 4]),
        ({"checkpoints": [2]}, []),
        ({"checkpoints": [2], "autoRecomputation": RecomputationType.Pipeline}, [0, 1]),
        (
            {"checkpoints": [2], "autoRecomputation": RecomputationType.RecomputeAll},
            [0, 1, 3, 4, 5],
        ),
        ({"autoRecomputation": RecomputationType.Standard}, [0, 1, 3, 4]),
        ({"autoRecomputation": RecomputationType.NormOnly, "explicitRecomputation": True}, []),
    ],
)
def test_what_is_recomputed(settings, expected):
    assert train(**settings) == expected


def test_an_unknown_policy_is_refused():
    with pytest.raises(popart.popart_exception, match="autoRecomputation must be a Recomputation"):
        train(autoRecomputation=9)
