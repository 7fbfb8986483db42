"""`ipusim sweep`."""

import argparse
import itertools
import math
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from ipusim._errors import Error
from ipusim._model import parse
from ipusim._sweep.grid import Value
from ipusim._sweep.point import OK
from ipusim._sweep.run import CSV_NAME, PLOT_NAMES, sweep
from ipusim._sweep.table import Row, describe
from ipusim._tensors import from_raw

T = TypeVar("T")

_BAD_INPUT = 2
_STDOUT = 1
_WORDS: dict[str, Value] = {"true": True, "false": False, "none": None}


def main(words: list[str]) -> int:
    try:
        _run(_parser().parse_args(words))
    except Error as error:
        print(f"error: {error}", file=sys.stderr)
        return _BAD_INPUT
    except KeyboardInterrupt:
        print("interrupted; the same command resumes the sweep", file=sys.stderr)
        _die_of(signal.SIGINT)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "ipusim sweep",
        description="Run a model over a grid of machines and options",
        epilog="Exit status: 0 at least one point ran, 2 none did or bad input.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("model", metavar="MODEL.onnx")
    add(
        "--vary",
        metavar="NAME=A,B,...",
        action="append",
        required=True,
        help="an axis: a target field, a compile option, a symbolic dimension or batch_size",
    )
    add(
        "-o",
        "--output-dir",
        metavar="DIR",
        required=True,
        help="gets the CSV, the plot, and the finished points from which a sweep resumes",
    )
    add("--x", metavar="COLUMN", help="the plot's cost (default: the first numeric axis)")
    add("--y", metavar="COLUMN", help="what it buys (default: time on the chip, or throughput)")
    add("--jobs", metavar="N", type=int, help="points at a time (default: one for each core)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")

    add = parser.add_argument_group("as for 'ipusim run'; the grid overrides them").add_argument
    add("--target", metavar="NAME|FILE.json", default="mk2")
    add("--precision", choices=["fp16"])
    for flag in ("--tiles", "--ipus", "--max-cycles"):
        add(flag, metavar="N", type=int)
    for flag, shape in (("--dim", "NAME=N"), ("--option", "KEY=VALUE"), ("--input", "NAME=FILE")):
        add(flag, metavar=shape, action="append", default=[])
    add("--inputs", metavar="DIR|FILE.npz")
    add("--random-inputs", action="store_true", help="inputs that are not given always are")
    add("--seed", metavar="N", type=int, default=0)
    return parser


def _value(text: str) -> Value:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return _WORDS.get(text.lower(), text)


def _assignments(flag: str, given: list[str], read: Callable[[str], T]) -> dict[str, T]:
    values: dict[str, T] = {}
    for text in given:
        name, _, value = text.partition("=")
        if not name or not value:
            raise Error(f"{flag} takes a name, '=' and a value, not {text!r}")
        if name in values:
            raise Error(f"{flag} gives {name!r} twice")
        try:
            values[name] = read(value)
        except ValueError as error:
            raise Error(f"{flag} {name} must be a whole number, not {value!r}") from error
    return values


def _run(flags: argparse.Namespace) -> None:
    grid = _assignments("--vary", flags.vary, lambda text: list(map(_value, text.split(","))))
    files = parse(flags.model).read_inputs(
        list(map(os.fsencode, flags.input)),
        None if flags.inputs is None else os.fsencode(flags.inputs),
    )
    total = math.prod(map(len, grid.values()))
    done = itertools.count(1)

    def show(row: Row) -> None:
        first_line = row["reason"].partition("\n")[0]
        ran = row["status"] == OK
        outcome = f"{row['chip_cycles']:,} chip cycles" if ran else f"{row['status']}: {first_line}"
        print(f"[{next(done)}/{total}] {describe(row, [*grid])}: {outcome}", file=sys.stderr)

    result = sweep(
        flags.model,
        grid,
        flags.scheduler,
        output_dir=flags.output_dir,
        jobs=flags.jobs,
        inputs={name: from_raw(tensor) for name, tensor in files.items()},
        seed=flags.seed,
        max_cycles=flags.max_cycles,
        x=flags.x,
        y=flags.y,
        on_row=show,
        target=flags.target,
        tiles=flags.tiles,
        ipus=flags.ipus,
        precision=flags.precision,
        dims=_assignments("--dim", flags.dim, int),
        options=_assignments("--option", flags.option, str),
    )
    folder = Path(flags.output_dir)
    if not result.pareto_front:
        raise Error(f"no point ran; {folder / CSV_NAME} has the reasons")
    _print_result(f"{result}\nTable: {folder / CSV_NAME}\nPlot: {folder / PLOT_NAMES[0]}\n")


def _print_result(text: str) -> None:
    """Paths keep their bytes. Nothing waits in a buffer, to fail once more as Python exits."""
    rest = os.fsencode(text)
    try:
        while rest:
            rest = rest[os.write(_STDOUT, rest) :]
    except BrokenPipeError:
        _die_of(signal.SIGPIPE)
    except OSError as error:
        raise Error(f"cannot write to standard output: {error.strerror}") from error


def _die_of(number: signal.Signals) -> None:
    """Dying of the signal, and not just exiting, lets a shell's loop stop too."""
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
