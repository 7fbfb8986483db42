"""Times ipusim beside its peers on two cores, and rewrites the table in docs/performance.md."""

import argparse
import json
import os
import platform
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from playwright.sync_api import sync_playwright

import ipusim
import speed_programs as programs
from command import checked_profile, timed
from figures import DOCS, best_seconds, chip_cycles, rewrite_tables
from network_files import NETWORKS, onnx_file, sample_inputs
from scale_sim import time_scale_sim

PAGE = DOCS / "performance.md"
CORES = 2
ROUNDS = 7
RESNETS = {network.title: network for network in (NETWORKS["resnet18"], NETWORKS["resnet50"])}
COMPILE_SECONDS = {"ResNet-18": 3, "ResNet-50": 8}

Inputs = Mapping[str, Any]


@dataclass
class Row:
    work: str
    value: float
    unit: str
    target: float
    detail: str = ""
    is_floor: bool = False

    def cells(self) -> list[str]:
        met = self.value >= self.target if self.is_floor else self.value <= self.target
        value = f"{self.value:.0f}" if self.value >= 100 else f"{self.value:.3g}"
        target = f"{'at least' if self.is_floor else 'at most'} {self.target:g}"
        return [self.work, value + self.unit, target, "met" if met else "**missed**", self.detail]


def in_turns(*actions: Callable[[], object], repeats: int = 1) -> list[float]:
    """The best time of each. Taking turns shares out the changes in a machine's speed."""
    times = [[best_seconds(action, repeats) for action in actions] for _ in range(ROUNDS)]
    return [min(column) for column in zip(*times, strict=True)]


def warm_device(program: ipusim.Program, inputs: Inputs, threads: int = CORES) -> ipusim.Device:
    device = ipusim.Device(program, threads=threads)
    device.run(inputs)
    return device


def against_onnxruntime(
    work: str, program: ipusim.Program, inputs: Inputs, model: Path | bytes, target: float
) -> Row:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    # Its threads would otherwise spin into ipusim's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(model, options)
    floats = {name: value.astype(np.float32) for name, value in inputs.items()}
    with warm_device(program, inputs) as device:
        ours, native = in_turns(
            lambda: device.run(inputs), lambda: session.run(None, floats), repeats=2
        )
    return Row(work, ours / native, "×", target, f"{ours:.2f} s against {1e3 * native:.0f} ms")


def network_rows(title: str, folder: Path) -> Iterator[Row]:
    model, inputs = onnx_file(RESNETS[title]), sample_inputs(RESNETS[title])
    for precision, target in (("fp16", 20), (None, 40)):
        path = folder / f"{title}-{precision}.ipux"
        flags = ["--dim", "batch=1", *(["--precision", precision] if precision else [])]
        compiling = timed("compile", model, "-o", path, *flags)
        if precision:
            yield Row(f"compiling {title}", compiling.seconds, " s", COMPILE_SECONDS[title])
        work = f"{title}, {precision or 'f32'}, warm, over onnxruntime"
        yield against_onnxruntime(work, ipusim.load(path), inputs, model, target)
    if title == "ResNet-50":
        whole = timed("run", model, "--dim", "batch=1", "--precision", "fp16", "--random-inputs")
        detail = f"from ONNX to outputs, in {whole.seconds:.1f} s"
        yield Row(f"host memory, {title}", whole.gib, " GiB", 1.5, detail)
        yield from report_rows(title, folder / f"{title}-fp16.ipux")


def report_rows(title: str, path: Path) -> Iterator[Row]:
    report = path.with_suffix(".html")
    timed("run", path, "--random-inputs", "--report", report)
    yield Row(f"the report of {title}", report.stat().st_size / 1e6, " MB", 10)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()

        def draw() -> None:
            page.goto(report.as_uri())
            page.wait_for_selector("#roofline-chart")
            page.screenshot()

        yield Row("opening it in Chromium", best_seconds(draw, 1), " s", 3)


def convolution_rows(folder: Path) -> Iterator[Row]:
    model, inputs = programs.convolution(8, np.float16)
    native, floats = programs.convolution(8, np.float32)
    source, path = folder / "convolution.onnx", folder / "convolution.ipux"
    source.write_bytes(model)
    seconds = timed("compile", source, "-o", path).seconds
    yield Row("compiling an f16 3×3 convolution, batch 8, 56×56, 128 channels", seconds, " s", 3)
    (y,) = onnxruntime.InferenceSession(native).run(None, floats)
    cycles = chip_cycles(checked_profile(path, inputs["x"], {"y": y.astype(np.float16)}))
    yield Row("its cycles on the chip", cycles / 1e3, " thousand", 200, "with f32 partials")
    work = "running it, warm, over onnxruntime"
    yield against_onnxruntime(work, ipusim.load(path), inputs, native, 5)


def overhead_rows(path: Path) -> Iterator[Row]:
    program, inputs = ipusim.load(path), sample_inputs(RESNETS["ResNet-18"])
    trace = path.with_suffix(".json")
    with warm_device(program, inputs, 1) as one, warm_device(program, inputs) as two:
        slow, fast, traced = in_turns(
            lambda: one.run(inputs),
            lambda: two.run(inputs),
            lambda: two.run(inputs, trace=trace).profile,
        )
    yield Row("two threads over one, ResNet-18", slow / fast, "×", 1.5, is_floor=True)
    yield Row("with a profile and a trace, warm", 100 * (traced / fast - 1), "% slower", 10)
    command = ("run", path, "--random-inputs")
    files = ("--trace", trace, "--profile", path.with_name("profile.json"))
    plain, traced = in_turns(lambda: timed(*command), lambda: timed(*command, *files))
    detail = f"{traced:.2f} s against {plain:.2f} s"
    yield Row("the same from the command line", 100 * (traced / plain - 1), "% slower", 10, detail)


def scalar_row(work: str, path: Path) -> Row:
    with ipusim.Device(ipusim.load(path), threads=1) as device:
        millions = device.run().profile["instructions"] / 1e6
        rate = millions / best_seconds(device.run, ROUNDS)
    return Row(work, rate, " million a second", 300, is_floor=True)


def tiny_row() -> Row:
    model, inputs = programs.tiny_model()
    seconds = best_seconds(lambda: warm_device(ipusim.compile(model, tiles=4), inputs).close(), 20)
    return Row("a small convolution on 4 tiles, compiled and run", 1e3 * seconds, " ms", 10)


def growth_row(work: str, small: Path, large: Path) -> Row:
    """The faster-growing of time and memory, over the growth in instructions."""
    figures = []
    for path in (small, large):
        profile = path.with_suffix(".json")
        usage = timed("run", path, "--random-inputs", "--profile", profile)
        figures.append((usage.seconds, usage.gib, json.loads(profile.read_text())["instructions"]))
    seconds, memory, instructions = (after / before for before, after in zip(*figures, strict=True))
    detail = f"time {seconds:.1f}×, memory {memory:.1f}×, instructions {instructions:.1f}×"
    return Row(f"cost over work, {work}", max(seconds, memory) / instructions, "×", 1, detail)


def growth_rows(folder: Path) -> Iterator[Row]:
    def saved(name: str, model: bytes) -> Path:
        (folder / name).write_bytes(model)
        return folder / name

    batches = [saved(f"{n}.onnx", programs.convolution(n, np.float16)[0]) for n in (1, 10)]
    yield growth_row("10× a convolution's batch", *batches)
    lengths = [saved(f"{n}.onnx", programs.top_k(n)) for n in (1 << 20, 10 << 20)]
    yield growth_row("10× the row of a top-100", *lengths)
    trips = [programs.collatz(folder / f"{n}.ipux", n) for n in (20, 200)]
    yield growth_row("10× a loop's trips", *trips)
    chips = programs.collatz(folder / "chips.ipux", 20, "--ipus", "16")
    yield growth_row("16 chips against 1", trips[0], chips)


def all_rows(folder: Path) -> Iterator[Row]:
    for title in RESNETS:
        yield from network_rows(title, folder)
    yield from convolution_rows(folder)
    yield from overhead_rows(folder / "ResNet-18-fp16.ipux")
    workers = programs.collatz(folder / "workers.ipux", 50_000, "--tiles", "1")
    yield scalar_row("branchy scalar instructions, on workers", workers)
    alone = programs.collatz(folder / "alone.ipux", 20_000, "--tiles", "1", on_workers=False)
    yield scalar_row("the same on the supervisor", alone)
    yield tiny_row()
    yield from growth_rows(folder)


def machine() -> str:
    details = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", details)
    vectors = "AVX-512" if "avx512f" in details else "AVX2" if "avx2" in details else "no AVX2"
    processor = name[1] if name else platform.machine()
    return f"{len(os.sched_getaffinity(0))} cores of {processor}, {vectors}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale-sim-seconds", type=float, default=60, help="its time limit")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    table = [["Work", "Measured", "Target", "Verdict", "Detail"]]
    with tempfile.TemporaryDirectory() as folder:
        for row in all_rows(Path(folder)):
            table.append(row.cells())
            print(" | ".join(table[-1]), flush=True)
    peer = time_scale_sim(onnx_file(RESNETS["ResNet-18"]), arguments.scale_sim_seconds)
    print("SCALE-Sim:", peer)
    setting = [
        ["Machine", "onnxruntime", "SCALE-Sim on ResNet-18's convolutions"],
        [machine(), f"version {onnxruntime.__version__}", peer],
    ]
    rewrite_tables(PAGE, "speed", [table, setting])


if __name__ == "__main__":
    main()
