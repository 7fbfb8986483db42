"""What the benchmarks share: one-node models, and timed calls of build/ipusim."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

ROOT = Path(__file__).resolve().parent.parent
IPUSIM = ROOT / "build" / "ipusim"
ACCURACY_PAGE = ROOT / "docs" / "accuracy.md"

Array = NDArray[np.generic]


def one_node_model(node: onnx.NodeProto, x: Array, constants: dict[str, Array]) -> bytes:
    """A model whose only input is called x."""
    graph = helper.make_graph(
        [node],
        "bench",
        [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)],
        [helper.make_empty_tensor_value_info(name) for name in node.output],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.graphcore", 1)]
    model: bytes = helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
    return model


def ipusim(*arguments: str | Path) -> str:
    result = subprocess.run([IPUSIM, *arguments], check=False, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(result.stderr + result.stdout)
    return result.stdout


def checked_cycles(program: Path, x: Array, expected: dict[str, Array]) -> dict[str, int]:
    """Runs a model or an executable, and stops unless its outputs are exactly as expected.

    Returns the profile's cycles, and as "chip" those that are not spent on the host link.
    """
    folder = program.parent
    for name, value in {"x": x, **expected}.items():
        np.save(folder / f"{name}.npy", np.ascontiguousarray(value))
    profile = folder / "profile.json"
    exactly = ["--expect", str(folder), "--rtol", "0", "--atol", "0"]
    ipusim("run", program, "--input", f"x={folder / 'x.npy'}", "--profile", profile, *exactly)
    cycles: dict[str, int] = json.loads(profile.read_text())["cycles"]
    return {**cycles, "chip": cycles["total"] - cycles["host"]}


def rewrite_tables(section: str, tables: list[list[list[str]]], page: Path = ACCURACY_PAGE) -> None:
    """Puts tables, each with a header, between a section's markers in a page."""
    text = ""
    for header, *body in tables:
        is_figure = [re.match(r"[-+\d]", cell) for cell in body[0]]
        rule = ["---:" if figure else "---" for figure in is_figure]
        text += "\n" + "".join(f"| {' | '.join(line)} |\n" for line in [header, rule, *body])
    begin, end = f"<!-- {section}: begin -->", f"<!-- {section}: end -->"
    before, _, rest = page.read_text().partition(begin)
    _, found, after = rest.partition(end)
    if not found:
        sys.exit(f"{page} needs the lines {begin} and {end}")
    page.write_text(f"{before}{begin}\n{text}\n{end}{after}")


def best_seconds(action: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def report(name: str, value: float, limit: float, unit: str) -> bool:
    """Prints one figure beside its limit, and says whether it is within it."""
    shown = f"{value:,}" if isinstance(value, int) else f"{value:.2f}"
    verdict = "ok" if value <= limit else "OVER"
    print(f"{name:<40}{shown:>10} {unit:<7} limit {limit:>8,}  {verdict}", flush=True)
    return value <= limit
