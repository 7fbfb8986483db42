"""Runs the programs behind figures that were measured on real IPUs, and compares the results.

Rewrites the tables and the plot of docs/accuracy.md, unless only some rows are chosen. Exits with 1
if a target is missed.
"""

import argparse
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

import silicon_kernels
import silicon_transfers
from figures import DOCS, rewrite_tables
from silicon_plot import error_plot
from timed_assembly import target_fields

DATA = json.loads(Path(__file__).with_suffix(".json").read_text())
ROWS = {row["id"]: row for row in DATA["rows"]}
PAGE = DOCS / "accuracy.md"
PLOT = PAGE.with_suffix(".svg")
SLOPE_LIMIT, LATENCY_LIMIT = 0.02, 0.1
GROUPS = {
    "rate": "Costs per element, and rates",
    "latency": "Latencies and collectives",
    "kernel": "Whole kernels on one tile",
    "product": "Matrix products on a chip, by different compilers",
}
HEADER = ["What", "Target", "Unit", "Published", "Simulated", "Error", "Source", "Sets"]

Row = dict[str, Any]


@dataclass
class Comparison:
    row: Row
    simulated: float

    @property
    def published(self) -> float:
        return float(self.row["value"] - self.row.get("timer_cycles", 0))

    @property
    def error(self) -> float:
        return self.simulated / self.published - 1

    def cells(self) -> list[str]:
        row = self.row
        published, error = number(self.published), f"{self.error:+.1%}"
        if row.get("upper_bound"):
            published, error = f"≤ {published}", "within" if self.error <= 0 else error
        figures = [published, number(self.simulated), error]
        sets = f"`{row['sets']}`" if "sets" in row else ""
        return [row["what"], row["target"], row["unit"], *figures, source_of(row), sets]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.4g}"


def source_of(row: Row) -> str:
    url = DATA["sources"][row["source"]]
    name = f"[{row['source']}]({url})" if url else row["source"]
    return f"{name}, recalled" if row.get("recalled") else str(name)


def in_unit(row: Row, result: float) -> float:
    """A program gives cycles, or for a bandwidth, bytes a cycle."""
    clock: float = target_fields(row["target"])["clock_hz"]
    if row["unit"] == "TFLOP/s":
        return float(2 * row["arguments"][0] ** 3 * clock / result / 1e12)
    scales = {"cycles": 1, "ns": 1e9 / clock, "GB/s": clock / 1e9, "TB/s": clock / 1e12}
    return result * scales[row["unit"]]


def compare(row: Row) -> Comparison:
    module = silicon_kernels if hasattr(silicon_kernels, row["program"]) else silicon_transfers
    result = getattr(module, row["program"])(row["target"], *row.get("arguments", []))
    return Comparison(row, in_unit(row, result))


def compare_slope(slope: Row, smaller: Comparison, larger: Comparison) -> Comparison:
    """The cost of an element, from two sizes of one kernel, so that its overhead drops out."""
    elements = (larger.row["arguments"][0] - smaller.row["arguments"][0]) / slope["per"]
    value = (larger.published - smaller.published) / elements
    row = {**larger.row, "what": slope["what"], "group": "rate", "value": value, "timer_cycles": 0}
    return Comparison(row, (larger.simulated - smaller.simulated) / elements)


def summarise(results: list[Comparison]) -> tuple[list[list[str]], bool]:
    """The figures that have targets, and whether those are met."""
    rates = [abs(r.error) for r in results if r.row["group"] == "rate"]
    read = [r for r in results if r.row["group"] == "latency" and not r.row.get("recalled")]
    latencies = [abs(r.error) for r in read]
    unfitted = [abs(r.error) for r in read if "sets" not in r.row]
    figures: list[tuple[str, list[float], Callable[[list[float]], float], float | None]] = [
        ("costs per element and rates: the worst", rates, max, SLOPE_LIMIT),
        ("latencies and collectives, not recalled: the mean", latencies, mean, LATENCY_LIMIT),
        ("those of them that set no parameter: the mean", unfitted, mean, None),
    ]
    lines, met = [["Error", "Rows", "Measured", "Target"]], True
    for name, errors, combine, limit in figures:
        if errors:
            error = combine(errors)
            lines.append([name, str(len(errors)), f"{error:.1%}", f"{limit:.0%}" if limit else ""])
            met = met and (limit is None or error <= limit)
    return lines, met


def write_page(summary: list[list[str]], results: list[Comparison]) -> None:
    groups = {
        title: [r for r in results if r.row["group"] == group] for group, title in GROUPS.items()
    }
    tables = [[[title, *HEADER[1:]], *(r.cells() for r in rows)] for title, rows in groups.items()]
    left_out = [["Not reproduced", "Published", "Source", "Why"]]
    for row in ROWS.values():
        if "reason" in row:
            published = f"{number(row['value'])} {row['unit']}"
            left_out.append([row["what"], published, source_of(row), row["reason"]])
    rewrite_tables(PAGE, "machine summary", [summary])
    rewrite_tables(PAGE, "machine", [*tables, left_out])
    bars = {
        title: [(r.row["what"], r.error, "sets" in r.row) for r in groups[title]]
        for title in (GROUPS["rate"], GROUPS["latency"])
    }
    PLOT.write_text(error_plot(bars))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", help="groups, or parts of ids")
    filters = parser.parse_args().filters

    def is_chosen(row: Row) -> bool:
        return not filters or any(part == row["group"] or part in row["id"] for part in filters)

    def show(result: Comparison) -> Comparison:
        what, target, unit, *figures = result.cells()[:6]
        print(f"{what:<44}{target:<6}{unit:<8}", *(f"{x:>10}" for x in figures), flush=True)
        return result

    rows = [row for row in ROWS.values() if "program" in row and is_chosen(row)]
    if not rows:
        parser.error("no row matches")
    by_id = {row["id"]: show(compare(row)) for row in rows}
    slopes = [
        show(compare_slope(slope, by_id[slope["smaller"]], by_id[slope["larger"]]))
        for slope in DATA["slopes"]
        if {slope["smaller"], slope["larger"]} <= by_id.keys()
    ]
    results = [*slopes, *by_id.values()]
    summary, met = summarise(results)
    print()
    for name, *figures in summary:
        print(f"{name:<58}", *(f"{x:>10}" for x in figures))
    if not filters:
        write_page(summary, results)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
