"""The cost of the Python package's calls, and its memory over thousands of devices."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from onnx import helper

import ipusim
from figures import best_seconds, report
from small_models import one_node_model

X = np.arange(4096, dtype=np.float32)
RELU = one_node_model(helper.make_node("Relu", ["x"], ["y"]), X, {})


def resident_mib() -> float:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def growth_mib(action: Callable[[], object], repeats: int, threads: int = 1) -> float:
    """After a warm-up, which fills the allocator's pools."""

    def repeat(count: int) -> None:
        for _ in range(count):
            action()

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(repeat, [repeats // threads // 5] * threads))
        before = resident_mib()
        list(pool.map(repeat, [repeats // threads] * threads))
        return resident_mib() - before


def seconds_to_stop(action: Callable[[], object]) -> float:
    """The longest wait from Ctrl-C to KeyboardInterrupt, over several moments to press it."""
    waits = []
    for delay in (0.1, 0.2, 0.3, 0.5, 0.8):
        start = time.perf_counter()
        threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            while True:
                action()
        except KeyboardInterrupt:
            waits.append(time.perf_counter() - start - delay)
    return max(waits)


def latencies(tiles: int, limit_ms: float) -> list[bool]:
    program = ipusim.compile(RELU, tiles=tiles)
    device = ipusim.Device(program)
    calls: dict[str, Callable[[], object]] = {
        "compile": lambda: ipusim.compile(RELU, tiles=tiles),
        "open and close": lambda: ipusim.Device(program).close(),
        "run": lambda: device.run({"x": X}),
    }
    return [
        report(f"{name}, {tiles} tiles", 1e3 * best_seconds(call, 20), limit_ms, "ms")
        for name, call in calls.items()
    ]


def memory() -> list[bool]:
    def whole_life(tiles: int = 4) -> object:
        return ipusim.Device(ipusim.compile(RELU, tiles=tiles)).run({"x": X}).profile

    device = ipusim.Device(ipusim.compile(RELU, tiles=4))
    growths = {
        "3,000 devices": growth_mib(whole_life, 3000),
        "3,000 devices in 4 threads": growth_mib(whole_life, 3000, threads=4),
        "100 devices of 1472 tiles": growth_mib(lambda: whole_life(1472), 100),
        "10,000 runs": growth_mib(lambda: device.run({"x": X}), 10_000),
    }
    return [report(f"growth, {name}", mib, 8, "MiB") for name, mib in growths.items()]


def interrupts() -> list[bool]:
    x = np.ones((8, 128, 56, 56), np.float32)
    weights = np.ones((128, 128, 5, 5), np.float32)
    model = one_node_model(helper.make_node("Conv", ["x", "w"], ["y"]), x, {"w": weights})
    device = ipusim.Device(ipusim.compile(model))
    return [
        report("Ctrl-C, compiling", seconds_to_stop(lambda: ipusim.compile(model)), 1, "s"),
        report("Ctrl-C, running", seconds_to_stop(lambda: device.run({"x": x})), 1, "s"),
    ]


def main() -> int:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    seconds = best_seconds(lambda: ipusim.infer_types(RELU), 200)
    verdicts = [report("infer_types, one node", 1e3 * seconds, 0.2, "ms")]
    verdicts += latencies(4, 5) + latencies(1472, 100) + memory() + interrupts()
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
