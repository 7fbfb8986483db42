"""Cycles on the chip for top-k and the median, on random, sorted and all-equal data.

Exits with 1 if a figure is over its limit.
"""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from onnx import helper

from measure import Array, checked_cycles, ipusim, one_node_model, report

# Data that is sorted or all equal may take this many times the limit for random data.
AWKWARD_DATA_FACTOR = 3


@dataclass(frozen=True)
class Selection:
    name: str
    shape: tuple[int, ...]
    k: int | None  # None for the median
    limit: int

    def model(self, x: Array) -> bytes:
        outputs = ["values", "indices"]
        if self.k is None:
            node = helper.make_node("ReduceMedian", ["x"], outputs, domain="ai.graphcore")
            return one_node_model(node, x, {})
        node = helper.make_node("TopK", ["x", "k"], outputs)
        return one_node_model(node, x, {"k": np.array([self.k])})

    def expected(self, x: NDArray[np.float32]) -> dict[str, Array]:
        if self.k is None:
            indices = np.argsort(x, kind="stable")[[(x.size - 1) // 2]]
            return {"values": x[indices], "indices": indices.astype(np.int32)}
        indices = np.argsort(-x, kind="stable")[..., : self.k]
        return {"values": np.take_along_axis(x, indices, -1), "indices": indices}


SELECTIONS = [
    Selection("top-100 of 2^20", (2**20,), 100, 100_000),
    Selection("median of 2^22", (2**22,), None, 200_000),
    Selection("top-5 of 1,024 rows of 1,000", (1024, 1000), 5, 15_000),
]


def measure(selection: Selection, folder: Path) -> bool:
    random = np.random.default_rng(0).standard_normal(selection.shape, np.float32)
    model, program = folder / "selection.onnx", folder / "selection.ipux"
    model.write_bytes(selection.model(random))
    ipusim("compile", model, "-o", program)

    within = True
    for kind, x in {"random": random, "sorted": np.sort(random), "equal": random * 0 + 1}.items():
        cycles = checked_cycles(program, x, selection.expected(x))["chip"]
        limit = selection.limit * (1 if kind == "random" else AWKWARD_DATA_FACTOR)
        within &= report(f"{selection.name}, {kind}", cycles, limit, "cycles")
    return within


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        within = [measure(selection, Path(folder)) for selection in SELECTIONS]
    return 0 if all(within) else 1


if __name__ == "__main__":
    sys.exit(main())
