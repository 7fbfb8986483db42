from pathlib import Path

import numpy as np
import onnx
import pytest

from harness.command import ROOT, succeed
from harness.models import graph, node


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def assemble():
    """Makes program.ipux from assembly text."""

    def run(source, tiles=1):
        Path("program.s").write_text(source, encoding="utf-8")
        succeed("asm", "program.s", "-o", "program.ipux", "--tiles", tiles)
        return "program.ipux"

    return run


@pytest.fixture
def echo(assemble):
    """Makes a program whose outputs are all copies of its input, x."""

    def run(tensor_type, outputs=("y",)):
        declarations = "\n".join(f'.output "{name}", {tensor_type}, buffer' for name in outputs)
        return assemble(f"""
            .input x, {tensor_type}, buffer
            {declarations}
            sync host; setzi $m0, 1; put HOST_TRANSFER, $m0; sync host; exitz $mzero
            .data
            buffer: .zero 65536""")

    return run


@pytest.fixture
def ring_add(assemble):
    """The assembly example, for any number of tiles."""
    return lambda tiles: assemble((ROOT / "examples/assembly/ring_add.s").read_text(), tiles)


@pytest.fixture
def model():
    """model.onnx computes y = relu(a + b) on f32[batch,3]. data/ holds a, b and y for batch 2."""
    a = np.array([[1, -2, 3], [4, 5, -6]], np.float32)
    b = np.ones_like(a)
    nodes = [node("Add", "a b", "sum", "add"), node("Relu", "sum", "y", "relu")]
    proto = graph(nodes, "y", a=a, b=b).model
    for value in proto.graph.input:
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    onnx.save(proto, "model.onnx")
    Path("data").mkdir()
    for name, value in {"a": a, "b": b, "y": np.maximum(a + b, 0)}.items():
        np.save(f"data/{name}.npy", value)
    return "model.onnx"
