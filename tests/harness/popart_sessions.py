"""Short ways to make and run PopART sessions."""

import numpy as np

import popart

OPSET11 = {"ai.onnx": 11, "ai.graphcore": 1}


def device(tiles=4, ipus=1):
    return popart.DeviceManager().createIpuModelDevice({"tilesPerIPU": tiles, "numIPUs": ipus})


def session(builder, anchors, loss=None, optimizer=None, batches=1, tiles=4, ipus=1, **options):
    """A session that is ready to run. It trains if it has a loss. `builder` may be a model."""
    model = builder.getModelProto() if isinstance(builder, popart.Builder) else builder
    flow = popart.DataFlow(batches, anchors)
    settings = popart.SessionOptions(**{"instrumentWithHardwareCycleCounter": True, **options})
    if loss is None:
        made = popart.InferenceSession(model, flow, device(tiles, ipus), userOptions=settings)
    else:
        optimizer = optimizer or popart.ConstSGD(0.125)
        made = popart.TrainingSession(
            model, flow, loss, optimizer, device(tiles, ipus), userOptions=settings
        )
    made.prepareDevice()
    made.weightsFromHost()
    return made


def run(session, inputs):
    anchors = session.initAnchorArrays()
    session.run(popart.PyStepIO(inputs, anchors))
    return anchors


def weight(session, id):
    info = session.getInfo(id)
    value = np.empty(info.shape(), info.data_type_lcase())
    session.weightsToHost()
    session.readWeights(popart.PyWeightsIO({id: value}))
    return value


def dot_product(weights):
    """loss = sum(w * x), so the gradient of "w" is "x"."""
    builder = popart.Builder()
    x = builder.addInputTensor(popart.TensorInfo(weights), "x")
    y = builder.aiOnnx.mul([builder.addInitializedInputTensor(weights, "w"), x])
    return builder, y, builder.aiGraphcore.identityloss([y], popart.ReductionType.Sum)
