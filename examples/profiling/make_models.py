"""Writes the three drafts of a small classifier that docs/profiling.md walks through.

Usage: make_models.py FOLDER
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

CLASSES = 1000


class Chain:
    """Each layer reads the one before. The weights are random."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.last = "image"
        self.rng = np.random.default_rng(0)

    def add(self, kind: str, name: str, weights: tuple[int, ...] = (), **attributes: Any) -> None:
        inputs = [self.last]
        if weights:
            inputs.append(f"{name}.weight")
            values = self.rng.normal(0, np.prod(weights[1:]) ** -0.5, weights).astype(np.float32)
            self.weights.append(numpy_helper.from_array(values, inputs[-1]))
        self.last = f"{name}.out"
        self.nodes.append(helper.make_node(kind, inputs, [self.last], name, **attributes))

    def conv(self, name: str, weights: tuple[int, int, int, int], stride: int = 1) -> None:
        self.add("Conv", name, weights, strides=[stride, stride], auto_pad="SAME_UPPER")
        self.add("Relu", f"{name}.relu")

    def model(self) -> onnx.ModelProto:
        image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, 128, 128])
        scores = helper.make_tensor_value_info(self.last, onnx.TensorProto.FLOAT, [1, CLASSES])
        graph = helper.make_graph(self.nodes, "classifier", [image], [scores], self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])


def classifier(pooled_head: bool, factored_context: bool) -> onnx.ModelProto:
    chain = Chain()
    chain.conv("stem", (32, 3, 3, 3), stride=2)
    chain.conv("block1", (32, 32, 3, 3))
    chain.add("MaxPool", "pool", kernel_shape=[2, 2], strides=[2, 2])
    chain.conv("block2", (64, 32, 3, 3))
    if factored_context:
        chain.conv("context.rows", (64, 64, 1, 7))
        chain.conv("context.columns", (64, 64, 7, 1))
    else:
        chain.conv("context", (64, 64, 7, 7))
    chain.conv("block3", (48, 64, 3, 3), stride=2)
    if pooled_head:
        chain.add("GlobalAveragePool", "average")
    chain.add("Flatten", "flatten")
    chain.add("Gemm", "head", (CLASSES, 48 if pooled_head else 48 * 16 * 16), transB=1)
    return chain.model()


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(classifier(pooled_head=False, factored_context=False), folder / "large.onnx")
    onnx.save(classifier(pooled_head=True, factored_context=False), folder / "slow.onnx")
    onnx.save(classifier(pooled_head=True, factored_context=True), folder / "fast.onnx")


if __name__ == "__main__":
    main()
