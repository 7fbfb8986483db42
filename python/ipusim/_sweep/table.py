"""A sweep's rows, their Pareto front, and their CSV."""

import csv
import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ipusim import _core
from ipusim._arguments import encoded_path
from ipusim._errors import Error
from ipusim._sweep.grid import BATCH_SIZE, Value
from ipusim._sweep.point import OK

Row = dict[str, Any]
Axes = Mapping[str, Sequence[Value]]

FIGURES = (
    "cycles",
    "cycles_compute",
    "cycles_exchange",
    "cycles_sync",
    "cycles_host",
    "chip_cycles",
    "chip_microseconds",
    "samples_per_second",
    "tflops",
    "peak_tile_bytes",
    "total_tiles",
    "total_memory_bytes",
    "total_exchange_bytes_per_cycle",
)
COLUMNS = ("status", *FIGURES, "pareto", "reason")
"""Those that follow the grid's own."""

_RATES = ("samples_per_second", "tflops")
_SAMPLE_COUNTS = (BATCH_SIZE, "batch", "batches_per_step", "replicas")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


class Objective(NamedTuple):
    column: str
    maximize: bool

    def loss(self, row: Row) -> float:
        return float(-row[self.column] if self.maximize else row[self.column])


def objectives(axes: Axes, x: str | None, y: str | None) -> tuple[Objective, Objective]:
    numeric = [
        name for name, values in axes.items() if all(type(v) in (int, float) for v in values)
    ]

    def read(what: str, text: object) -> Objective:
        for column in (*numeric, *FIGURES):
            if text in (column, f"min:{column}", f"max:{column}"):
                maximize = column in _RATES if text == column else text == f"max:{column}"
                return Objective(column, maximize)
        raise Error(f"{what} is {text!r}, but must be one of {', '.join([*numeric, *FIGURES])}")

    if x is None:
        x = next((name for name in numeric if len(axes[name]) > 1), "peak_tile_bytes")
    if y is None:
        varies_samples = any(name in axes for name in _SAMPLE_COUNTS)
        y = "samples_per_second" if varies_samples else "chip_microseconds"
    return read("x", x), read("y", y)


def mark_pareto_front(rows: list[Row], x: Objective, y: Objective) -> None:
    """Sets "pareto" in the rows that no other matches in one objective and beats in the other."""
    ran = [row for row in rows if row["status"] == OK]
    best: tuple[float, float] | None = None
    for row in sorted(ran, key=lambda row: (x.loss(row), y.loss(row))):
        losses = (x.loss(row), y.loss(row))
        if best is None or losses[1] < best[1]:
            best = losses
        row["pareto"] = losses == best


@dataclass(frozen=True)
class SweepResult:
    """A row for each point of the grid, in its order."""

    axes: Axes
    rows: list[Row]
    x: Objective
    y: Objective

    @property
    def pareto_front(self) -> list[Row]:
        return sorted((row for row in self.rows if row["pareto"]), key=self.x.loss)

    def __str__(self) -> str:
        ran = sum(row["status"] == OK for row in self.rows)
        lines = [f"{ran} of {len(self.rows)} points ran. The Pareto front:"]
        figures = [column for column, _ in (self.x, self.y) if column not in self.axes]
        for row in self.pareto_front:
            values = ", ".join(f"{column} {round(row[column], 3):,}" for column in figures)
            lines.append(f"  {describe(row, [*self.axes])}: {values}")
        return "\n".join(lines)

    def write_csv(self, path: str | os.PathLike[str]) -> None:
        text = io.StringIO()
        columns = [*self.axes, *COLUMNS]
        lines = [columns, *([row[column] for column in columns] for row in self.rows)]
        csv.writer(text).writerows(map(_cell, line) for line in lines)
        contents = text.getvalue().encode(errors="backslashreplace")
        _core.write_file(encoded_path(path, "what the table is written to"), contents)

    def write_plot(self, path: str | os.PathLike[str]) -> None:
        """The name ends in .svg, .png or .pdf."""
        from ipusim._sweep.plot import draw  # matplotlib is slow to import

        encoded = encoded_path(path, "what the plot is written to")
        kind = os.path.splitext(os.fsdecode(encoded))[1][1:].lower()
        if kind not in ("svg", "png", "pdf"):
            raise Error(f"a plot's name must end in .svg, .png or .pdf, unlike '{path}'")
        _core.write_file(encoded, draw(self, kind))


def describe(row: Row, names: Sequence[str]) -> str:
    return ", ".join(f"{name}={row[name]}" for name in names)


def _cell(value: object) -> object:
    """A spreadsheet would run text that looks like a formula, unless an apostrophe leads it."""
    is_risky = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{value}" if is_risky else value
