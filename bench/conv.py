"""An f16 3x3 convolution of batch 8, 56x56, 128 to 128 channels: cycles, compile and run time.

Exits with 1 if a figure is over its limit.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from onnx import helper

from measure import best_seconds, checked_cycles, ipusim, one_node_model, report

THREADS = 2


def measure(folder: Path) -> bool:
    # Small integers keep every sum exact, so the result can be checked bit for bit.
    rng = np.random.default_rng(0)
    x = rng.integers(-3, 4, (8, 128, 56, 56)).astype(np.float32)
    w = rng.integers(-3, 4, (128, 128, 3, 3)).astype(np.float32)
    node = helper.make_node("Conv", ["x", "w"], ["y"], "conv", pads=[1, 1, 1, 1])

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(one_node_model(node, x, {"w": w}), options)
    (y,) = session.run(None, {"x": x})
    native = best_seconds(lambda: session.run(None, {"x": x}), 10)

    model, program = folder / "conv.onnx", folder / "conv.ipux"
    half_x = x.astype(np.float16)
    model.write_bytes(one_node_model(node, half_x, {"w": w.astype(np.float16)}))
    compiling = best_seconds(lambda: ipusim("compile", model, "-o", program), 3)
    cycles = checked_cycles(program, half_x, {"y": y.astype(np.float16)})
    running = best_seconds(lambda: ipusim("run", program, "--input", f"x={folder / 'x.npy'}"), 3)

    print("cycles:", ", ".join(f"{part} {count:,}" for part, count in cycles.items()))
    print(f"ipusim run: {running:.3f} s; onnxruntime in f32: {native:.3f} s")
    return all(
        [
            report("on the chip, with f32 partials", cycles["chip"], 200_000, "cycles"),
            report("compiling", compiling, 3, "s"),
            report("running, over onnxruntime's time", running / native, 20, "times"),
        ]
    )


def main() -> int:
    # ipusim inherits the same cores.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])
    with tempfile.TemporaryDirectory() as folder:
        return 0 if measure(Path(folder)) else 1


if __name__ == "__main__":
    sys.exit(main())
