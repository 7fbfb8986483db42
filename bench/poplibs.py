"""Runs Poplibs' own benchmarks, and prints our cycles on the chip over its cycles.

Exits with 1 if a row fails or a target is missed.
"""

import argparse
import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

import ipusim
from figures import DOCS, chip_cycles, print_steps, rewrite_tables
from poplibs_cases import FAMILIES, Case, make_case

ROWS = Path(__file__).with_name("poplibs_rows.json")
PAGE = DOCS / "poplibs.md"
MEAN_LIMIT, ROW_LIMIT = 1.0, 1.5
ESTIMATE_ERROR, ESTIMATE_SHARE = 0.1, 0.9

Row = dict[str, Any]


@dataclass
class Measurement:
    row: Row
    profile: dict[str, Any]

    @property
    def cycles(self) -> int:
        return chip_cycles(self.profile)

    @property
    def ratio(self) -> float:
        return float(self.cycles / self.row["value"])

    @property
    def estimate_ratio(self) -> float | None:
        """Estimated over simulated cycles, for the ops whose plans state an estimate."""
        estimated = simulated = 0
        for op in self.profile["ops"]:
            if estimates := re.findall(r"estimated (\d+) cycles", op["plan"]):
                estimated += sum(map(int, estimates))
                simulated += op["cycles"]
        return estimated / simulated if simulated else None

    def cells(self) -> list[str]:
        estimate = f"{self.estimate_ratio:.2f}" if self.estimate_ratio else "-"
        figures = [f"{self.row['value']:,}", f"{self.cycles:,}", f"{self.ratio:.2f}"]
        return [self.row["id"], *figures, estimate]


def load_rows(path: Path = ROWS) -> list[Row]:
    """From a list of rows, or an object that has one. Rows of other kinds are left out."""
    content = json.loads(path.read_text())
    rows = content["rows"] if isinstance(content, dict) else content
    return [row for row in rows if row.get("kind", "poplibs-estimate") == "poplibs-estimate"]


def check_results(case: Case, device: ipusim.Device, outputs: dict[str, Any]) -> None:
    roundings = 2 if case.options.get("partialsType") != "half" else 32
    for name, expected in case.reference().items():
        actual = outputs[name] if name in outputs else device.read_variable(name)
        error = np.abs(actual - expected).max()
        if not error <= roundings * np.finfo(actual.dtype).eps * np.abs(expected).max():
            raise ValueError(f"{name} is wrong by up to {error}")


def measure(row: Row, *, check: bool = False, threads: int | None = None) -> Measurement:
    case = make_case(row["params"])
    tiles = row["params"].get("tiles_per_ipu")
    program = ipusim.compile(case.model(), row["target"], tiles, **case.compile_arguments())
    with ipusim.Device(program, threads=threads) as device:
        result = device.run(case.inputs)
        if check:
            check_results(case, device, result.outputs)
        return Measurement(row, result.profile)


def print_cells(cells: list[str]) -> None:
    print(f"{cells[0]:<42}" + "".join(f"{cell:>12}" for cell in cells[1:]), flush=True)


def summarise(measurements: list[Measurement]) -> tuple[list[list[str]], bool]:
    """A line for each family, and whether every target is met."""
    lines = [["Family", "Rows", "Geom. mean", "Worst", f"Over {ROW_LIMIT}", "Estimate ok"]]
    met, close = True, []
    for family in FAMILIES:
        members = [m for m in measurements if m.row["params"]["op"] == family]
        if ratios := [m.ratio for m in members]:
            good = [abs(e - 1) <= ESTIMATE_ERROR for m in members if (e := m.estimate_ratio)]
            mean, over = geometric_mean(ratios), sum(ratio > ROW_LIMIT for ratio in ratios)
            figures = [str(len(ratios)), f"{mean:.2f}", f"{max(ratios):.2f}", str(over)]
            lines.append([family, *figures, f"{sum(good)} of {len(good)}"])
            met = met and mean <= MEAN_LIMIT and not over
            close += good
    return lines, met and sum(close) >= ESTIMATE_SHARE * len(close)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", help="families, or regular expressions for ids")
    parser.add_argument("--rows", type=Path, default=ROWS, help="another file of rows")
    parser.add_argument("--check", action="store_true", help="compare with PyTorch or NumPy")
    parser.add_argument("--steps", action="store_true", help="print each row's plans and steps")
    parser.add_argument(
        "--write", action="store_true", help="rewrite the tables in docs/poplibs.md"
    )
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    if args.write and (args.filters or args.rows != ROWS):
        parser.error("--write needs all of the usual rows")

    def is_chosen(row: Row, pattern: str) -> bool:
        if pattern in FAMILIES:
            return bool(row["params"]["op"] == pattern)
        return re.search(pattern, row["id"]) is not None

    try:
        rows = [
            r for r in load_rows(args.rows) if any(is_chosen(r, f) for f in args.filters or [""])
        ]
        rows.sort(key=lambda row: row["params"]["op"])
    except (OSError, ValueError, KeyError, TypeError, AttributeError, re.error) as error:
        parser.error(f"cannot choose rows from {args.rows}: {error!r}")
    if not rows:
        parser.error("no row matches")

    header = ["Row", "Poplibs", "ipusim", "Ratio", "Estimate"]
    print_cells(header)
    measurements = []
    for row in rows:
        try:
            measurements.append(measure(row, check=args.check, threads=args.threads))
        except (ipusim.Error, ValueError) as error:
            print(f"{row['id']} FAILED: {error}", flush=True)
            continue
        print_cells(measurements[-1].cells())
        if args.steps:
            print_steps(measurements[-1].profile)
    summary, met = summarise(measurements)
    print()
    for line in summary:
        print_cells(line)
    complete = len(measurements) == len(rows)
    if args.write and complete:
        rewrite_tables(PAGE, "compiler", [summary, [header, *(m.cells() for m in measurements)]])
    return 0 if met and complete else 1


if __name__ == "__main__":
    sys.exit(main())
