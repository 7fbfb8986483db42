"""Runs random graphs, and fails if any does."""

import argparse
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from random_graphs.campaign import Tally, report, try_seed
from random_graphs.judge import Verdict


def seeds(text):
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def new_worker():
    """A crash then costs one seed, and not the run."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("fork"))


def main():
    parser = argparse.ArgumentParser(prog="random_graphs", description=__doc__)
    parser.add_argument("seeds", nargs="+", type=seeds, help="such as 17 or 0-9999")
    parser.add_argument(
        "--shrink", action="store_true", help="cut down and print each graph that fails"
    )
    arguments = parser.parse_args()
    total, worker = Tally(), new_worker()
    for seed in (seed for each in arguments.seeds for seed in each):
        try:
            tally = worker.submit(try_seed, seed, arguments.shrink).result()
        except BrokenProcessPool:
            tally, worker = (
                Tally(reports=[report(seed, Verdict("crash", "the process died"))]),
                new_worker(),
            )
            tally.verdicts["crash"] += 1
        except Exception as error:
            tally = Tally(
                reports=[report(seed, Verdict("exception", f"{error!r}\n{error.__cause__}"))]
            )
            tally.verdicts["exception"] += 1
        for text in tally.reports + tally.notes:
            print(text, flush=True)
        total += tally
    worker.shutdown()
    print(total)
    return 1 if total.reports else 0


if __name__ == "__main__":
    sys.exit(main())
