"""Virtual graphs, pipelining and replication."""

import numpy as np
import pytest

import popart
from harness.data import small_integers
from harness.popart_sessions import run, session, weight

V, W = np.float32([1, 2, 3]), np.float32([2, -1, 4])
MANUAL = {"virtualGraphMode": popart.VirtualGraphMode.Manual}


def two_shards():
    """loss = sum(w * (v + x))"""
    builder = popart.Builder()
    x = builder.addInputTensor(popart.TensorInfo(V), "x")
    with builder.virtualGraph(0):
        h = builder.aiOnnx.add([builder.addInitializedInputTensor(V, "v"), x])
    with builder.virtualGraph(1):
        y = builder.aiOnnx.mul([builder.addInitializedInputTensor(W, "w"), h])
        return builder, y, builder.aiGraphcore.identityloss([y], popart.ReductionType.Sum)


@pytest.mark.parametrize("pipelining", [False, True])
@pytest.mark.parametrize("replicas", [1, 2])
def test_training(rng, pipelining, replicas):
    builder, y, loss = two_shards()
    made = session(
        builder,
        [y],
        loss,
        ipus=2 * replicas,
        enablePipelining=pipelining,
        enableGradientAccumulation=True,
        accumulationFactor=3,
        enableReplicatedGraphs=True,
        replicatedGraphCount=replicas,
        **MANUAL,
    )
    x = small_integers(rng, (3, 3) if replicas == 1 else (3, 2, 3), np.float32)
    np.testing.assert_array_equal(run(made, {"x": x})[y], W * (V + x), strict=True)
    np.testing.assert_array_equal(weight(made, "v"), V - 3 * replicas * W / 8)
    np.testing.assert_array_equal(weight(made, "w"), W - (V + x).reshape(-1, 3).sum(0) / 8)


@pytest.mark.parametrize(
    "options, words",
    [
        ({}, "virtualGraphMode"),
        ({"replicatedGraphCount": 2, **MANUAL}, "enableReplicatedGraphs"),
        ({"replicatedGraphCount": 4, "enableReplicatedGraphs": True}, "2 IPUs"),
        ({"enablePipelining": True}, "Pipelining requires"),
        ({"enablePipelining": True, **MANUAL}, r"depth \(batchesPerStep\).*\(2\)"),
    ],
)
def test_refusals(options, words):
    builder, y, _ = two_shards()
    with pytest.raises(popart.popart_exception, match=words):
        session(builder, [y], ipus=2, **options)
