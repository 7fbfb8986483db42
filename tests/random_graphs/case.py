"""From a seed to a graph, its data, and what the device must give for them."""

import itertools
import zlib
from dataclasses import dataclass
from functools import reduce

import numpy as np

from random_graphs import bounds
from random_graphs.bounds import Unfit
from random_graphs.builder import Builder, Dice
from random_graphs.graph import Scope, leaf_ball
from random_graphs.operands import Generator
from random_graphs.ops.registry import grow
from random_graphs.settings import Settings, draw_settings

GRADIENT = "Gradient___"
# A second set of data may land on a tie or outside a domain. After these the first is used again.
REDRAWS = 2


@dataclass
class Sample:
    """The data of one micro-batch, and the balls of its outputs and gradients, by name."""

    inputs: dict
    expected: dict


@dataclass
class Case:
    settings: Settings
    graph: Scope
    properties: dict
    hidden: set

    def __post_init__(self):
        """Raises Unfit if there is no reference."""
        self.whole = self._with_loss() if self.settings.trains else self.graph
        self.leaves = self.whole.free_values
        # What is not finite is only classified, and has no gradient to check.
        self.differentiated = [
            x
            for x in self.graph.free_values
            if self.settings.trains
            and x.is_float
            and x.role != "literal"
            and np.isfinite(x.data).all()
        ]
        first = self._sample({x: x.data for x in self.leaves})
        count = self.settings.batches * self.settings.replicas * self.settings.runs
        rng = np.random.default_rng(0)
        others = [self._another(rng) or first for _ in range(min(count - 1, 2))]
        self.samples = list(itertools.islice(itertools.cycle([first, *others]), count))

    def _with_loss(self):
        """The loss is the sum of the outputs' elements, each with a small weight of its own."""
        builder, terms = Builder(0, self.settings, prefix="loss_"), []
        for x in self.graph.outputs:
            if not x.is_float or x in self.properties:
                continue
            rng = np.random.default_rng(zlib.crc32(x.name.encode()))
            weights = builder.leaf("input", rng.choice(np.float32([-2, -1, 1, 2]), x.shape))
            wide = builder.add("Cast", [x], lambda x: x, np.float32, checked=False, to=1)
            scaled = builder.add("Mul", [wide, weights], lambda x, y: x * y, checked=False)
            total = builder.add(
                "ReduceSum",
                [scaled],
                lambda x: x.reshape(-1).sum([0], False),
                checked=False,
                keepdims=0,
            )
            terms.append(total)
        if not terms:
            raise Unfit("there is nothing to make a loss of")
        loss = builder.add("Sum", terms, lambda *x: reduce(lambda a, b: a + b, x), checked=False)
        return Scope([], self.graph.nodes + builder.scope.nodes, [*self.graph.outputs, loss])

    def _sample(self, data):
        arithmetic = self.settings.arithmetic
        balls = {x: leaf_ball(data[x], arithmetic, x in self.differentiated) for x in self.leaves}
        outputs = self.whole.evaluate({x: stored for x, (_, stored) in balls.items()}, arithmetic)
        expected = {x.name: ball for x, ball in zip(self.whole.outputs, outputs, strict=True)}
        if self.settings.trains:
            slopes = bounds.gradients(outputs[-1], [balls[x][0] for x in self.differentiated])
            expected |= {
                GRADIENT + x.name: g for x, g in zip(self.differentiated, slopes, strict=True)
            }
        return Sample({x.name: data[x] for x in self.leaves if x.role == "input"}, expected)

    def _another(self, rng):
        for _ in range(REDRAWS):
            try:
                return self._sample(
                    {
                        x: x.draw(rng) if x.role == "input" and x.draw else x.data
                        for x in self.leaves
                    }
                )
            except Unfit:
                continue
        return None

    def __str__(self):
        leaves = [
            f"{x.role} {x}" for x in self.graph.free_values if x.role != "literal" or x.count > 10
        ]
        return "\n".join([str(self.settings), *leaves, *self.graph.lines()])


def unread_results(nodes):
    read = {x for each in nodes for x in each.reads}
    return [x for each in nodes for x in each.results if x not in read]


def generate(seed):
    dice = Dice(seed)
    settings = draw_settings(dice)
    while True:
        g = Generator(dice.getrandbits(64), settings)
        for _ in range(g.randint(2, 7)):
            grow(g)
        results = [x for each in g.scope.nodes for x in each.results if x not in g.hidden]
        unread = unread_results(g.scope.nodes)
        # Most values between nodes stay unseen, so that the compiler is free to fuse them.
        g.scope.outputs = [
            x for x in results if x in g.properties or g.chance(0.95 if x in unread else 0.08)
        ] or results[-1:]
        try:
            return Case(settings, g.scope, g.properties, g.hidden)
        except Unfit:
            continue
