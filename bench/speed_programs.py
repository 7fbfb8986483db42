"""The small programs that speed.py times."""

from pathlib import Path

import numpy as np
from onnx import helper

from command import run_ipusim
from small_models import one_node_model, small_integers

# Collatz sequences of 1 to `count`: every fourth instruction is a branch, and the data decides.
COLLATZ = """
        setzi $m0, {count}
        setzi $m3, steps
next:   mov $m1, $m0
step:   and $m2, $m1, 1
        brz $m2, even
        mul $m1, $m1, 3
        add $m1, $m1, 1
even:   shr $m1, $m1, 1
        ld32 $m4, $m3, $m5, 0
        add $m4, $m4, 1
        st32 $m4, $m3, $m5, 0
        cmpult $m2, $m1, 2
        brz $m2, step
        brnzdec $m0, next
        exitz $mzero
.data
steps:  .zero 24
"""
ON_WORKERS = """
.entry
        setzi $m0, worker
        runall $m0, $mzero, 0
        exitz $mzero
worker: get $m5, $WSR
        shl $m5, $m5, 2
"""


def collatz(path: Path, count: int, *flags: str, on_workers: bool = True) -> Path:
    source = path.with_suffix(".s")
    source.write_text((ON_WORKERS if on_workers else ".entry\n") + COLLATZ.format(count=count))
    run_ipusim("asm", source, "-o", path, *flags)
    return path


def convolution(batch: int, dtype: type[np.generic]) -> tuple[bytes, dict[str, np.ndarray]]:
    """3x3, 56x56, 128 channels to 128; and an input. Its results are exact in either type."""
    x, w = small_integers(batch, 128, 56, 56), small_integers(128, 128, 3, 3)
    node = helper.make_node("Conv", ["x", "w"], ["y"], pads=[1, 1, 1, 1])
    return one_node_model(node, x.astype(dtype), {"w": w.astype(dtype)}), {"x": x.astype(dtype)}


def top_k(length: int) -> bytes:
    node = helper.make_node("TopK", ["x", "k"], ["values", "indices"])
    return one_node_model(node, np.zeros(length, np.float32), {"k": np.array([100])})


def tiny_model() -> tuple[bytes, dict[str, np.ndarray]]:
    x = np.ones((1, 4, 8, 8), np.float32)
    node = helper.make_node("Conv", ["x", "w"], ["y"])
    return one_node_model(node, x, {"w": np.ones((4, 4, 3, 3), np.float32)}), {"x": x}
