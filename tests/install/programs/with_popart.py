"""One step of SGD through an installed popart, against the same on paper."""

import sys

import numpy as np

import popart

assert popart.__file__.startswith(sys.prefix), popart.__file__

weights = np.ones((8, 2), np.float32)
builder = popart.Builder()
x = builder.addInputTensor("FLOAT", [4, 8], "x")
w = builder.addInitializedInputTensor(weights, "w")
product = builder.aiOnnx.matmul([x, w])
loss = builder.aiGraphcore.l1loss([product], 1.0, popart.ReductionType.Sum)
session = popart.TrainingSession(
    builder.getModelProto(),
    popart.DataFlow(1, [loss]),
    loss,
    popart.ConstSGD(0.125),
    popart.DeviceManager().createIpuModelDevice({"tilesPerIPU": 4}),
)
session.prepareDevice()
session.weightsFromHost()
anchors = session.initAnchorArrays()
losses = []
for _ in range(2):
    session.run(popart.PyStepIO({x: np.ones((4, 8), np.float32)}, anchors))
    losses.append(anchors[loss].item())

# Eight products of 8. Each weight's gradient is 4, so the step halves them all.
assert losses == [64, 32], losses
print("popart: the losses are", losses)
