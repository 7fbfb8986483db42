"""Writes the example's model, its input, and the outputs that onnxruntime and NumPy expect."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from skimage import color, data

HERE = Path(__file__).parent
SIDE = 512
STRONGEST = 10


def photograph() -> NDArray[np.uint8]:
    grey: NDArray[np.float64] = color.rgb2gray(data.astronaut())
    return np.round(grey * 255).astype(np.uint8).reshape(1, 1, SIDE, SIDE)


def filter_bank() -> NDArray[np.float16]:
    """Sobel filters in four directions, at two scales. No response passes 1020, so f16 is exact."""
    straight = np.array([[1, 2, 1], [0, 0, 0], [-1, -2, -1]])
    diagonal = np.array([[2, 1, 0], [1, 0, -1], [0, -1, -2]])
    directions = np.stack([straight, diagonal, straight.T, np.rot90(diagonal)])
    bank = np.zeros((8, 1, 5, 5), np.float16)
    bank[:4, 0, 1:4, 1:4] = directions
    bank[4:, 0, ::2, ::2] = directions
    return bank


def make_model(nodes: list[onnx.NodeProto], outputs: list[onnx.ValueInfoProto]) -> onnx.ModelProto:
    constants = {"filters": filter_bank(), "rows": np.array([8, -1]), "k": np.array([STRONGEST])}
    used = {name for node in nodes for name in node.input}
    graph = helper.make_graph(
        nodes,
        "edges",
        [helper.make_tensor_value_info("photo", TensorProto.UINT8, [1, 1, SIDE, SIDE])],
        outputs,
        [numpy_helper.from_array(value, name) for name, value in constants.items() if name in used],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.graphcore", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8)


def energy_nodes() -> list[onnx.NodeProto]:
    """From the photograph to one row of squared responses for each filter."""
    return [
        helper.make_node("Cast", ["photo"], ["pixels"], "to_half", to=TensorProto.FLOAT16),
        helper.make_node("Conv", ["pixels", "filters"], ["responses"], "edge_filters"),
        helper.make_node("Cast", ["responses"], ["wide"], "to_float", to=TensorProto.FLOAT),
        helper.make_node("Mul", ["wide", "wide"], ["squares"], "square"),
        helper.make_node("Reshape", ["squares", "rows"], ["energy"], "flatten"),
    ]


def edges_model() -> onnx.ModelProto:
    top_k = helper.make_node("TopK", ["energy", "k"], ["strongest", "strongest_at"], "top_k")
    median = helper.make_node(
        "ReduceMedian",
        ["energy"],
        ["typical", "typical_at"],
        "median",
        domain="ai.graphcore",
        axes=[1],
        keepdims=0,
    )
    outputs = [
        helper.make_tensor_value_info("strongest", TensorProto.FLOAT, [8, STRONGEST]),
        helper.make_tensor_value_info("strongest_at", TensorProto.INT64, [8, STRONGEST]),
        helper.make_tensor_value_info("typical", TensorProto.FLOAT, [8]),
        helper.make_tensor_value_info("typical_at", TensorProto.INT32, [8]),
    ]
    return make_model([*energy_nodes(), top_k, median], outputs)


def expected_outputs(photo: NDArray[np.uint8]) -> dict[str, NDArray[np.generic]]:
    """onnxruntime has no median, so NumPy selects. A stable sort puts the first of equals first."""
    output = helper.make_tensor_value_info("energy", TensorProto.FLOAT, None)
    model = make_model(energy_nodes(), [output]).SerializeToString()
    (energy,) = onnxruntime.InferenceSession(model).run(None, {"photo": photo})
    strongest_at = np.argsort(-energy, axis=1, kind="stable")[:, :STRONGEST]
    typical_at = np.argsort(energy, axis=1, kind="stable")[:, (energy.shape[1] - 1) // 2]
    return {
        "strongest": np.take_along_axis(energy, strongest_at, axis=1),
        "strongest_at": np.ascontiguousarray(strongest_at),
        "typical": energy[np.arange(len(energy)), typical_at],
        "typical_at": typical_at.astype(np.int32),
    }


def main() -> None:
    photo = photograph()
    onnx.save(edges_model(), HERE / "edges.onnx")
    for folder in ("inputs", "expected"):
        (HERE / folder).mkdir(exist_ok=True)
    np.save(HERE / "inputs" / "photo.npy", photo)
    for name, value in expected_outputs(photo).items():
        np.save(HERE / "expected" / f"{name}.npy", value)


if __name__ == "__main__":
    main()
