"""Cycles on the chip for top-k and the median, on random, sorted and all-equal data.

Exits with 1 if a figure is over its limit.
"""

import argparse
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from onnx import helper

from command import checked_profile, run_ipusim
from figures import DOCS, chip_cycles, report, rewrite_tables
from small_models import Array, one_node_model

KINDS = ("normal", "sorted", "all equal")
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


def measure(selection: Selection, folder: Path) -> tuple[list[str], bool]:
    """A row of the table, and whether it is within the limits."""
    random = np.random.default_rng(0).standard_normal(selection.shape, np.float32)
    model, program = folder / "selection.onnx", folder / "selection.ipux"
    model.write_bytes(selection.model(random))
    run_ipusim("compile", model, "-o", program)

    row, within = [selection.name], True
    for kind, x in zip(KINDS, (random, np.sort(random), np.ones_like(random)), strict=True):
        cycles = chip_cycles(checked_profile(program, x, selection.expected(x)))
        limit = selection.limit * (1 if x is random else AWKWARD_DATA_FACTOR)
        within &= report(f"{selection.name}, {kind}", cycles, limit, "cycles")
        row.append(f"{cycles:,}")
    return row, within


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="rewrite the manual's table")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rows, within = zip(*(measure(each, Path(folder)) for each in SELECTIONS), strict=True)
    if arguments.write:
        rewrite_tables(DOCS / "selection.md", "cycles", [[["selection", *KINDS], *rows]])
    return 0 if all(within) else 1


if __name__ == "__main__":
    sys.exit(main())
