"""Simulated machines, and the results of their runs."""

import json
import os
import threading
import warnings
import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ipusim import _core
from ipusim._arguments import encoded_path
from ipusim._errors import Error, Fault
from ipusim._names import ACCUM, RANDOM_SEED
from ipusim._options import Options, as_text
from ipusim._program import Program
from ipusim._tensors import from_raw, named_to_raw, to_raw

T = TypeVar("T")


@dataclass(frozen=True)
class Finding:
    """One report of a Device that checks. The supervisor is worker -1."""

    kind: str
    tile: int
    worker: int
    cycle: int
    op: str
    codelet: str
    source: str
    text: str

    def __str__(self) -> str:
        return self.text


class Result:
    """One run's outputs and cycles. It outlives its device."""

    def __init__(
        self, outputs: dict[str, NDArray[Any]], record: _core.Record, findings: list[Finding]
    ) -> None:
        self.outputs = outputs
        self.findings = findings
        self.cycles = record.cycles()
        self._record = record

    @cached_property
    def profile(self) -> dict[str, Any]:
        """As docs/traces.md describes it."""
        return dict(json.loads(self._record.profile()))

    @property
    def summary(self) -> str:
        """The lines that `ipusim run` prints."""
        return self._record.summary()

    def __repr__(self) -> str:
        return f"<ipusim.Result: {list(self.outputs)} in {self.cycles:,} cycles>"


class Device:
    """A simulated machine with a program loaded. Threads that share it take turns.

    Args:
        threads: host threads for a run; by default, one for each core.
        engine_options: Poplar's, such as "autoReport.all". POPLAR_ENGINE_OPTIONS overrides them.
        check: look for silent mistakes, as `--check` does, and list them in `Result.findings`.
    """

    def __init__(
        self,
        program: Program,
        engine: Literal["fast", "reference"] = "fast",
        threads: int | None = None,
        *,
        engine_options: Options | None = None,
        check: bool = False,
    ) -> None:
        if not isinstance(program, Program):
            kind = type(program).__name__
            raise Error(f"a Device takes a program from ipusim.compile or ipusim.load, not {kind}")
        self.program = program
        self._machine: _core.Device | None = _core.Device(
            program._executable, engine, threads, as_text(engine_options, "engine_options"), check
        )
        self._why_closed = "the device is closed"
        # The machine has a lock too, but Ctrl-C can end the wait for this one.
        self._turn = threading.RLock()
        self._busy = False
        self._stopped_early = False
        _devices.add(self)

    def run(
        self,
        inputs: Mapping[str, ArrayLike] | None = None,
        *,
        max_cycles: int | None = None,
        entry_point: str | None = None,
        trace: str | os.PathLike[str] | None = None,
        trace_tiles: str | int | Iterable[int] | None = None,
        trace_instructions: int | None = None,
        instruction_profile: str | os.PathLike[str] | None = None,
    ) -> Result:
        """Runs the program once. Past `max_cycles`, it raises Fault.

        The device stays usable after any exception, KeyboardInterrupt included.

        Args:
            trace: a file to write the run's trace to.
            trace_tiles: the tiles in it, as numbers, "all" or "0-15,64". By default, a sample.
            trace_instructions: a tile whose every instruction is in it.
            instruction_profile: a file to write each codelet's listing to, with its slots.
        """
        if trace is None and (trace_tiles is not None or trace_instructions is not None):
            raise Error("trace_tiles and trace_instructions need a file: pass trace=PATH too")
        path, listing = (
            None if given is None else encoded_path(given, what)
            for given, what in ((trace, "trace"), (instruction_profile, "instruction_profile"))
        )
        if isinstance(trace_tiles, Iterable) and not isinstance(trace_tiles, str):
            trace_tiles = ",".join(map(str, trace_tiles))
        tiles = None if trace_tiles is None else str(trace_tiles)
        raw = {} if inputs is None else named_to_raw(inputs, "input")

        def work(machine: _core.Device) -> Any:
            if self._stopped_early:
                self._clear_accumulators(machine)
            self._stopped_early = True
            try:
                finished = machine.run(
                    raw, max_cycles, entry_point, path, tiles, trace_instructions, listing
                )
            except Fault as fault:
                for *_, text in machine.take_findings():
                    fault.add_note(f"check: {text}")
                raise
            self._stopped_early = False
            return *finished, [Finding(*fields) for fields in machine.take_findings()]

        outputs, record, findings = self._use(work)
        if trace is not None:
            for warning in record.trace_warnings():
                warnings.warn(warning, stacklevel=2)
        return Result({name: from_raw(tensor) for name, tensor in outputs}, record, findings)

    def read_variable(self, name: str) -> NDArray[Any]:
        """A copy of one of `program.variables`."""
        return from_raw(self._use(lambda machine: machine.read_variable(name)))

    def write_variable(self, name: str, value: ArrayLike) -> None:
        raw = to_raw(value, f"variable '{name}'")
        self._use(lambda machine: machine.write_variable(name, raw))

    def set_random_seed(self, seed: int) -> None:
        """The same seed repeats the runs that follow. A program that draws nothing ignores it."""
        if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**64:
            raise Error(f"the seed {seed!r} is not an integer from 0 to 2**64 - 1")
        if RANDOM_SEED in self.program.variables:
            self.write_variable(RANDOM_SEED, np.array([seed], "<u8").view("<u4"))

    @property
    def closed(self) -> bool:
        return self._machine is None

    def close(self) -> None:
        """Frees the machine's memory, once any run in progress has ended."""
        self._machine = None

    def __enter__(self) -> Self:
        self._open_machine()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _clear_accumulators(self, machine: _core.Device) -> None:
        """The gradients of a batch that never ended must not join the next one's."""
        variables = self.program.variables
        for name in (ACCUM + weight for weight in variables):
            if name in variables:
                zeros = np.zeros(variables[name].shape, variables[name].dtype)
                machine.write_variable(name, to_raw(zeros, f"variable '{name}'"))

    def _open_machine(self) -> _core.Device:
        machine = self._machine
        if machine is None:
            raise Error(f"{self._why_closed}; make a new ipusim.Device")
        return machine

    def _use(self, work: Callable[[_core.Device], T]) -> T:
        with self._turn:
            if self._busy:
                raise Error("a signal handler cannot use the device whose run it interrupted")
            try:
                self._busy = True
                return work(self._open_machine())
            finally:
                self._busy = False

    def _after_fork(self) -> None:
        """A child lacks its parent's other threads, so what they had begun can never end."""
        if self._turn.acquire(blocking=False):
            self._turn.release()
            return
        self._why_closed = "another thread was using the device when this process was forked"
        self._turn = threading.RLock()
        self._busy = False
        self.close()


_devices: weakref.WeakSet[Device] = weakref.WeakSet()


def _after_fork() -> None:
    for device in _devices:
        device._after_fork()


os.register_at_fork(after_in_child=_after_fork)
