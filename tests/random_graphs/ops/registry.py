"""The table of generators. Each takes a Generator and the op's name, and adds that op."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Entry:
    op: str
    generate: Callable
    weight: float
    opsets: range

    @property
    def family(self):
        return self.generate.__module__.rpartition(".")[2]


GENERATORS = []


def generates(*ops, weight=1, since=1, until=99):
    def register(generate):
        GENERATORS.extend(Entry(op, generate, weight, range(since, until + 1)) for op in ops)
        return generate

    return register


def grow(g):
    """Adds an op, and any that it needs for its operands. An op that will not fit gives way."""
    entries = [each for each in GENERATORS if g.opset in each.opsets]
    weights = [each.weight * (8 if each.family == g.settings.favourite else 1) for each in entries]
    while True:
        (entry,) = g.choices(entries, weights)
        if any(g.attempt(lambda entry=entry: entry.generate(g, entry.op)) for _ in range(3)):
            return
