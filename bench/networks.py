"""Whole networks on one mk2, against onnxruntime: accuracy, fit, time and host memory.

Exits with 1 if a network fails to run, or a figure is over its limit.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from command import Usage, input_flags, timed
from figures import DOCS, chip_cycles, rewrite_tables
from network_files import CACHE, EXPORTERS, NETWORKS, Network, onnx_file, sample_inputs

F32_ERROR = 1e-4  # of the largest output
HALF_COSINE = 0.999
# For ResNet-50 at batch 1.
COMPILE_SECONDS = 30
RUN_SECONDS = 15
HOST_GIB = 3

ROW = "{:<16}{:<12}{:<5}{:>6}{:>10}{:>9}{:>7}{:>13}{:>10}{:>17}{:>13}{:>6}  {}"
HEADINGS = (
    *("network", "exporter", "type", "batch", "error", "cosine", "top-1", "chip cycles"),
    *("tile KiB", "compile s (CPU)", "run s (CPU)", "GiB", "verdict"),
)
TABLE_HEADINGS = [
    *("Network", "Type", "Batch", "Error", "Cosine", "Chip cycles", "Tile KiB"),
    *("Compile s", "Run s", "Host GiB"),
]


@dataclass(frozen=True)
class Case:
    network: Network
    exporter: str
    half: bool = False
    batch: int = 1


@dataclass
class Run:
    output: NDArray[np.float64]
    profile: dict[str, Any]
    compiling: Usage
    running: Usage


@dataclass
class Result:
    case: Case
    is_within_limits: bool
    cosine: float
    costs: tuple[float, ...]  # the table's other figures, in its order


def cases_of(network: Network) -> Iterator[Case]:
    exporters = ("-",) if network.is_text else EXPORTERS
    for half in (False, True):
        for exporter in exporters:
            yield Case(network, exporter, half)
    if network.name == "resnet50":
        yield Case(network, exporters[0], half=True, batch=8)


def simulate(model: Path, inputs: dict[str, NDArray[Any]], half: bool) -> Run:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        given = input_flags(folder, inputs)
        program, profile, out = folder / "model.ipux", folder / "profile.json", folder / "out"
        precision = ["--precision", "fp16"] if half else []
        compiling = timed("compile", model, "-o", program, *given, *precision)
        running = timed("run", program, *given, "--output-dir", out, "--profile", profile)
        (output,) = (np.load(path).astype(np.float64) for path in out.glob("*.npy"))
        return Run(output, json.loads(profile.read_text()), compiling, running)


def check(case: Case, cache: Path) -> Result | None:
    network = case.network
    model = onnx_file(network, case.exporter, cache)
    inputs = sample_inputs(network, case.batch)
    title = (network.name, case.exporter, "f16" if case.half else "f32", case.batch)
    try:
        run = simulate(model, inputs, case.half)
    except subprocess.CalledProcessError as error:
        print(ROW.format(*title, *"-" * 8, "FAILED"), error.stderr, sep="\n", flush=True)
        return None

    expected = onnxruntime.InferenceSession(model).run(None, inputs)[0].astype(np.float64)
    worst = abs(run.output - expected).max() / abs(expected).max()
    norms = np.linalg.norm(run.output, axis=-1) * np.linalg.norm(expected, axis=-1)
    cosine = ((run.output * expected).sum(-1) / norms).min()  # of the worst image or token
    same_class = (run.output.argmax(-1) == expected.argmax(-1)).all()
    if not case.half:
        limits = {"error": worst <= F32_ERROR}
    elif network.pretrained and not network.is_text:
        limits = {"top-1": same_class}
    else:
        limits = {"cosine": cosine >= HALF_COSINE}
    gib = max(run.compiling.gib, run.running.gib)
    if network.name == "resnet50" and case.batch == 1:
        limits["compile time"] = run.compiling.seconds < COMPILE_SECONDS
        limits["run time"] = run.running.seconds < RUN_SECONDS
        limits["host memory"] = gib < HOST_GIB
    missed = [name for name, met in limits.items() if not met]

    cycles, tile_kib = (
        chip_cycles(run.profile),
        max(run.profile["memory"]["peak_tile_bytes"]) // 1024,
    )
    figures = (
        f"{worst:.1e}",
        f"{cosine:.5f}",
        "-" if network.is_text else "same" if same_class else "other",
        f"{cycles:,}",
        tile_kib,
        *(f"{x.seconds:.1f} ({x.cpu_seconds:.1f})" for x in (run.compiling, run.running)),
        f"{gib:.1f}",
    )
    verdict = f"MISSED {', '.join(missed)}" if missed else "ok"
    print(ROW.format(*title, *figures, verdict), flush=True)
    seconds = run.compiling.seconds, run.running.seconds
    return Result(case, not missed, cosine, (worst, cycles, tile_kib, *seconds, gib))


def write_table(results: list[Result]) -> None:
    """Where there is a result for each exporter, it has the worse of each figure."""
    alike: dict[tuple[str, str, str], list[Result]] = {}
    for result in results:
        case = result.case
        key = case.network.title, "f16" if case.half else "f32", str(case.batch)
        alike.setdefault(key, []).append(result)
    table = [TABLE_HEADINGS]
    for key, group in alike.items():
        error, cycles, tile_kib, *host = map(max, zip(*(r.costs for r in group), strict=True))
        cosine = min(result.cosine for result in group)
        figures = [f"{error:.1e}", f"{cosine:.5f}", f"{cycles:,}", str(tile_kib)]
        table.append([*key, *figures, *(f"{figure:.1f}" for figure in host)])
    rewrite_tables(DOCS / "performance.md", "networks", [table])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(NETWORKS), default=list(NETWORKS))
    parser.add_argument("--cache", type=Path, default=CACHE, help="the folder for the ONNX files")
    parser.add_argument("--write", action="store_true", help="rewrite the manual's table")
    arguments = parser.parse_args()
    if arguments.write and arguments.only != list(NETWORKS):
        parser.error("--write needs all of the networks")
    print(ROW.format(*HEADINGS), flush=True)
    cases = [case for name in arguments.only for case in cases_of(NETWORKS[name])]
    results = [result for case in cases if (result := check(case, arguments.cache))]
    complete = len(results) == len(cases)
    if arguments.write and complete:
        write_table(results)
    sys.exit(0 if complete and all(result.is_within_limits for result in results) else 1)


if __name__ == "__main__":
    main()
