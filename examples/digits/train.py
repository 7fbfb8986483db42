"""Trains a small CNN on handwritten digits, through PopART, on a simulated IPU."""

import argparse
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits

import popart

BATCH = 24
BATCHES_PER_STEP = 10
HELD_OUT = 360
LEARNING_RATE = 0.02


class Network(NamedTuple):
    model: bytes
    images: str
    labels: str
    probabilities: str
    loss: str


class Digits(NamedTuple):
    images: NDArray[np.float32]
    labels: NDArray[np.int32]

    def take(self, chosen: NDArray[Any]) -> "Digits":
        return Digits(self.images[chosen], self.labels[chosen])


def split_digits(rng: np.random.Generator) -> tuple[Digits, Digits]:
    """The images to train on, and those held out."""
    source = load_digits()
    pixels = (source.images[:, None] / 8 - 0.6).astype(np.float32)
    digits = Digits(pixels, source.target.astype(np.int32))
    order = rng.permutation(len(pixels))
    return digits.take(order[HELD_OUT:]), digits.take(order[:HELD_OUT])


def build_network(rng: np.random.Generator) -> Network:
    builder = popart.Builder()
    ops = builder.aiOnnx

    def parameters(*shape: int) -> list[str]:
        weights = rng.normal(0, np.prod(shape[1:]) ** -0.5, shape).astype(np.float32)
        return [
            builder.addInitializedInputTensor(weights, "weights"),
            builder.addInitializedInputTensor(np.zeros(shape[0], np.float32), "bias"),
        ]

    x = images = builder.addInputTensor("FLOAT", [BATCH, 1, 8, 8], "images")
    labels = builder.addInputTensor("INT32", [BATCH], "labels")
    with builder.nameScope("conv1"):
        x = ops.relu([ops.conv([x, *parameters(16, 1, 3, 3)], pads=[1, 1, 1, 1])])
    with builder.nameScope("conv2"):
        x = ops.relu([ops.conv([x, *parameters(16, 16, 4, 4)], strides=[2, 2])])
    with builder.nameScope("dense"):
        x = ops.flatten([x])
        x = ops.gemm([x, *parameters(10, builder.getTensorShape(x)[1])], transB=1)
    probabilities = ops.softmax([x])
    loss = builder.aiGraphcore.nllloss([probabilities, labels])
    builder.addOutputTensor(probabilities)
    return Network(builder.getModelProto(), images, labels, probabilities, loss)


def adam(learning_rate: float) -> popart.Adam:
    return popart.Adam({"defaultLearningRate": (learning_rate, False)})


def train(
    network: Network,
    digits: Digits,
    device: popart.DeviceInfo,
    steps: int,
    rng: np.random.Generator,
) -> dict[str, NDArray[Any]]:
    """Returns the trained weights."""
    options = popart.SessionOptions()
    options.instrumentWithHardwareCycleCounter = True
    flow = popart.DataFlow(BATCHES_PER_STEP, [network.loss])
    session = popart.TrainingSession(
        network.model, flow, network.loss, adam(LEARNING_RATE), device, userOptions=options
    )
    session.prepareDevice()
    session.weightsFromHost()
    anchors = session.initAnchorArrays()

    per_step = BATCH * BATCHES_PER_STEP
    queue = np.zeros(0, np.int64)
    for step in range(steps):
        if len(queue) < per_step:
            queue = np.append(queue, rng.permutation(len(digits.labels)))
        batches, queue = digits.take(queue[:per_step]), queue[per_step:]
        session.updateOptimizerFromHost(adam(LEARNING_RATE * (1 - step / steps)))
        inputs = {network.images: batches.images, network.labels: batches.labels}
        session.run(popart.PyStepIO(inputs, anchors))
        print(f"step {step + 1:2}: loss {anchors[network.loss].mean():.3f}")
    print(
        f"cycles per step: {session.getCycleCount():,} "
        f"({BATCHES_PER_STEP} updates of {BATCH} images, on {device.tilesPerIPU} tiles)"
    )

    ids = popart.Builder(network.model).getTrainableTensorIds()
    weights = {id: np.empty(session.getInfo(id).shape(), np.float32) for id in ids}
    session.weightsToHost()
    session.readWeights(popart.PyWeightsIO(weights))
    return weights


def accuracy(
    network: Network, weights: dict[str, NDArray[Any]], digits: Digits, device: popart.DeviceInfo
) -> float:
    options = popart.SessionOptions()
    options.constantWeights = False
    flow = popart.DataFlow(len(digits.labels) // BATCH, [network.probabilities])
    session = popart.InferenceSession(network.model, flow, device, userOptions=options)
    session.prepareDevice()
    session.writeWeights(popart.PyWeightsIO(weights))
    session.weightsFromHost()
    anchors = session.initAnchorArrays()
    session.run(popart.PyStepIO({network.images: digits.images}, anchors))
    guesses = anchors[network.probabilities].argmax(-1).ravel()
    return float(np.mean(guesses == digits.labels))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiles", type=int, default=16)
    parser.add_argument("--steps", type=int, default=18)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.tiles < 1 or args.steps < 1 or args.seed < 0:
        parser.error("--tiles and --steps must be at least 1, and --seed at least 0")

    rng = np.random.default_rng(args.seed)
    training, held_out = split_digits(rng)
    network = build_network(rng)
    with popart.DeviceManager().createIpuModelDevice({"tilesPerIPU": args.tiles}) as device:
        weights = train(network, training, device, args.steps, rng)
        score = accuracy(network, weights, held_out, device)
    print(f"accuracy on {HELD_OUT} held-out images: {score:.1%}")


if __name__ == "__main__":
    main()
