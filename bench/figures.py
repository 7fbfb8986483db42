"""Takes figures from clocks and profiles, and shows them on the terminal and in the manual."""

import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

DOCS = Path(__file__).resolve().parent.parent / "docs"


def chip_cycles(profile: dict[str, Any]) -> int:
    """Those that are not spent on the host link."""
    return int(profile["cycles"]["total"] - profile["cycles"]["host"])


def best_seconds(action: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def report(name: str, value: float, limit: float, unit: str) -> bool:
    """Prints one figure beside its limit, and says whether it is within it."""
    shown = f"{value:,}" if isinstance(value, int) else f"{value:.2f}"
    verdict = "ok" if value <= limit else "OVER"
    print(f"{name:<40}{shown:>10} {unit:<7} limit {limit:>8,}  {verdict}", flush=True)
    return value <= limit


def print_steps(profile: dict[str, Any]) -> None:
    for op in profile["ops"]:
        if op["cycles"]:
            print(f"  {op['name']}: {op['cycles']:,}  {op['plan']}")
        for step in profile["steps"]:
            if step["op"] == op["name"] and step["kind"] != "host":
                print(f"    {step['cycles']:>9,} {step['kind']:<9}{step['name']}")


def rewrite_tables(page: Path, section: str, tables: list[list[list[str]]]) -> None:
    """Puts tables, each with a header, between a section's markers in a page."""
    text = ""
    for header, *body in tables:
        is_figure = [re.match(r"[-+\d]", cell) for cell in body[0]]
        rule = ["---:" if figure else "---" for figure in is_figure]
        text += "\n" + "".join(f"| {' | '.join(line)} |\n" for line in [header, rule, *body])
    begin, end = f"<!-- {section}: begin -->", f"<!-- {section}: end -->"
    before, _, rest = page.read_text().partition(begin)
    _, found, after = rest.partition(end)
    if not found:
        sys.exit(f"{page} needs the lines {begin} and {end}")
    page.write_text(f"{before}{begin}\n{text}\n{end}{after}")
