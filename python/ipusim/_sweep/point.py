"""Compiles and runs one point, in a process of its own."""

import os
import pickle
import sys
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ipusim import _core
from ipusim._compiler import compile
from ipusim._device import Device
from ipusim._errors import Error, InternalError, OutOfMemoryError
from ipusim._inputs import Arrays
from ipusim._tensors import TensorType, from_raw, raw_type

Outcome = dict[str, Any]
"""The `status`, the `reason`, and the figures if it ran."""

OK = "ok"
DOES_NOT_FIT = "does not fit"
FAILED = "failed"
CRASHED = "crashed"


@dataclass(frozen=True)
class Job:
    """What all points share. It names no file, so it can go to another computer."""

    model: bytes
    data: Arrays
    constants: Arrays
    seed: int
    max_cycles: int | None


def failure(status: str, reason: object) -> Outcome:
    return {"status": status, "reason": str(reason)}


def evaluate(job: Job, settings: dict[str, Any], threads: int) -> Outcome:
    step = settings["step"]
    # The step's own axes lead an input's shape, and its batch comes next.
    accumulation = step.training.accumulation_factor if step.training else 1
    try:
        program = compile(job.model, constants=job.constants, **settings)
        leading = sum(count > 1 for count in (step.batches_per_step * accumulation, step.replicas))
        inputs = {name: _input(job, name, kind, leading) for name, kind in program.inputs.items()}
        with Device(program, threads=threads) as device:
            profile = device.run(inputs, max_cycles=job.max_cycles).profile
    except OutOfMemoryError as error:
        return failure(DOES_NOT_FIT, error)
    except (Error, InternalError) as error:
        return failure(FAILED, error)
    except MemoryError:
        return failure(CRASHED, "the computer ran out of memory")
    first_input = next(iter(program.inputs.values()), None)
    samples = int(np.prod(first_input.shape[: leading + 1])) if first_input else 1
    return {"status": OK, "reason": "", **_figures(profile, samples)}


def _input(job: Job, name: str, wanted: TensorType, leading: int) -> NDArray[Any]:
    if name not in job.data:
        return from_raw(_core.random_input(name, raw_type(wanted), job.seed))
    given = job.data[name]
    sample, rank = given.shape[1:], len(wanted.shape)
    fits = given.ndim >= rank - leading and wanted.shape[rank - len(sample) :] == sample
    return np.resize(given, wanted.shape) if fits and given.size > 0 else given


def _figures(profile: dict[str, Any], samples: int) -> dict[str, float]:
    target, cycles = profile["target"], profile["cycles"]
    chip_cycles = cycles["total"] - cycles["host"]
    per_second = target["clock_hz"] / max(chip_cycles, 1)
    tiles = target["tiles"] * target["ipus"]
    return {
        "cycles": cycles["total"],
        **{f"cycles_{part}": cycles[part] for part in ("compute", "exchange", "sync", "host")},
        "chip_cycles": chip_cycles,
        "chip_microseconds": chip_cycles * 1e6 / target["clock_hz"],
        "samples_per_second": samples * per_second,
        "tflops": profile["flops"] * per_second / 1e12,
        "peak_tile_bytes": max(profile["memory"]["peak_tile_bytes"]),
        "total_tiles": tiles,
        "total_memory_bytes": tiles * target["tile_bytes"],
        "total_exchange_bytes_per_cycle": tiles * target["exchange_bytes_per_cycle"],
    }


def serve() -> None:
    """Reads the arguments of `evaluate` from stdin, and writes its outcome to stdout."""
    answer = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # logs may be aimed at stdout
    arguments = pickle.load(sys.stdin.buffer)

    def end_with_the_parent() -> None:
        os.read(0, 1)
        os._exit(1)

    threading.Thread(target=end_with_the_parent, daemon=True).start()
    with answer:
        pickle.dump(evaluate(*arguments), answer)
