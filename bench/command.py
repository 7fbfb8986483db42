"""Calls of build/ipusim."""

import json
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
IPUSIM = ROOT / "build" / "ipusim"

# A child's peak memory starts at its parent's, so a small process stands between.
USAGE = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(status)
"""


@dataclass
class Usage:
    seconds: float
    cpu_seconds: float  # of all threads
    gib: float


def run_ipusim(*arguments: str | Path) -> str:
    result = subprocess.run([IPUSIM, *arguments], check=False, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(result.stderr + result.stdout)
    return result.stdout


def timed(*arguments: str | Path) -> Usage:
    start = time.perf_counter()
    command = [sys.executable, "-c", USAGE, IPUSIM, *arguments]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    cpu_seconds, kib = map(float, done.stdout.split())
    return Usage(time.perf_counter() - start, cpu_seconds, kib / 2**20)


def input_flags(folder: Path, inputs: Mapping[str, NDArray[Any]]) -> list[str]:
    """It saves the inputs in the folder."""
    flags = []
    for name, value in inputs.items():
        np.save(folder / f"{name}.npy", value)
        flags += ["--input", f"{name}={folder / name}.npy"]
    return flags


def checked_profile(
    program: Path, x: NDArray[Any], expected: Mapping[str, NDArray[Any]]
) -> dict[str, Any]:
    """Runs a model or an executable, and stops unless its outputs are exactly as expected."""
    folder = program.parent
    for name, value in expected.items():
        np.save(folder / f"{name}.npy", value)
    profile = folder / "profile.json"
    exactly = ["--expect", str(folder), "--rtol", "0", "--atol", "0"]
    run_ipusim("run", program, *input_flags(folder, {"x": x}), "--profile", profile, *exactly)
    return dict(json.loads(profile.read_text()))
