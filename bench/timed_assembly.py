"""Runs a few lines of assembly on every tile, between two readings of the cycle counter."""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from command import input_flags, run_ipusim

FRAME = """
.entry
    {before}
    get $m10, $COUNT_L
    {timed}
.tiles all
    get $m11, $COUNT_L
    sub $m11, $m11, $m10
    add $m11, $m11, -1          // the first reading's own cycle
    setzi $m0, cycles
    st32 $m11, $m0, $mzero, 0
    setzi $m0, 1
    put $HOST_TRANSFER, $m0
    sync host
    exitz $mzero
    {after}
.data
cycles: .zero 8
"""


@dataclass(frozen=True)
class Machine:
    target: str
    tiles: int | None = None  # on each chip, if not the target's
    ipus: int = 1


@cache
def target_fields(target: str) -> dict[str, Any]:
    fields: dict[str, Any] = json.loads(run_ipusim("targets", target))
    return fields


def run_timed(
    machine: Machine,
    timed: str,
    before: str = "",
    after: str = "",
    inputs: Mapping[str, NDArray[Any]] | None = None,
) -> dict[str, NDArray[Any]]:
    """The outputs, and as "cycles" the time that each tile spent in `timed`.

    That may use `.tiles`, and must leave m10 alone. `after` holds workers' code and data.
    """
    source = FRAME.format(before=before, timed=timed, after=after)
    source += ".output cycles, i32[IPUS * TILES], cycles\n"
    flags = ["--target", machine.target, "--ipus", str(machine.ipus)]
    flags += ["--tiles", str(machine.tiles)] if machine.tiles else []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "timed.s").write_text(source)
        run_ipusim("asm", folder / "timed.s", "-o", folder / "timed.ipux", *flags)
        given = input_flags(folder, inputs or {})
        run_ipusim("run", folder / "timed.ipux", "--output-dir", folder / "out", *given)
        return {path.stem: np.load(path) for path in (folder / "out").iterdir()}
