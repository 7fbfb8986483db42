"""Times SCALE-Sim on a model's convolutions. `scripts/setup --scale-sim` installs it."""

import subprocess
import tempfile
import time
from pathlib import Path

import onnx

from command import ROOT

PYTHON = ROOT / "build" / "scale-sim" / "bin" / "python"

CONFIGURATION = """
[general]
run_name = bench
[run_presets]
InterfaceBandwidth = CALC
UseRamulatorTrace = False
[architecture_presets]
ArrayHeight = 32
ArrayWidth = 32
IfmapSramSzkB = 512
FilterSramSzkB = 512
OfmapSramSzkB = 256
IfmapOffset = 0
FilterOffset = 10000000
OfmapOffset = 20000000
Dataflow = ws
ReadRequestBuffer = 32
WriteRequestBuffer = 32
[layout]
IfmapCustomLayout = False
FilterCustomLayout = False
IfmapSRAMBankBandwidth = 10
IfmapSRAMBankNum = 10
IfmapSRAMBankPort = 2
FilterSRAMBankBandwidth = 10
FilterSRAMBankNum = 10
FilterSRAMBankPort = 2
[sparsity]
SparsitySupport = false
"""

# Its own command always writes traces of every access, which would slow it.
RUN = """
from scalesim.scale_sim import scalesim
scalesim(save_disk_space=True, verbose=True, config="scale.cfg", topology="layers.csv",
         layout="layout.csv").run_scale(top_path="out")
"""


def layer_rows(path: Path) -> list[str]:
    """Padded height and width, kernel, channels, filters and stride of each convolution."""
    graph = onnx.shape_inference.infer_shapes(onnx.load(path)).graph
    shapes = {
        value.name: [dim.dim_value for dim in value.type.tensor_type.shape.dim]
        for value in (*graph.input, *graph.value_info)
    } | {weight.name: list(weight.dims) for weight in graph.initializer}
    rows: list[str] = []
    for node in graph.node:
        if node.op_type != "Conv":
            continue
        settings = {attribute.name: attribute.ints for attribute in node.attribute}
        filters, channels, *kernel = shapes[node.input[1]]
        sides = [side + 2 * settings["pads"][0] for side in shapes[node.input[0]][2:]]
        fields = [f"conv{len(rows)}", *sides, *kernel, channels, filters, settings["strides"][0]]
        rows.append("".join(f"{field}," for field in fields))
    return rows


def time_scale_sim(model: Path, seconds: float) -> str:
    """Says how far it came."""
    if not PYTHON.exists():
        return "not installed"
    layers = layer_rows(model)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "scale.cfg").write_text(CONFIGURATION)
        (folder / "layers.csv").write_text("\n".join(["header", *layers]))
        (folder / "layout.csv").write_text("header\n")
        start = time.perf_counter()
        try:
            done = subprocess.run(
                [PYTHON, "-u", "-c", RUN], cwd=folder, capture_output=True, timeout=seconds
            )
        except subprocess.TimeoutExpired as stopped:
            finished = (stopped.stdout or b"").count(b"Total cycles")
            return f"{finished} of {len(layers)} layers in its limit of {seconds:.0f} s"
    if done.returncode != 0:
        raise SystemExit(f"SCALE-Sim failed:\n{done.stderr.decode()[-2000:]}")
    return f"{time.perf_counter() - start:.0f} s for {len(layers)} layers"
