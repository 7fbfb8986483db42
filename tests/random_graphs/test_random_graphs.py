"""A quick slice of the random graphs, and proof that their judge can fail."""

import re
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest

import ipusim
from random_graphs.builder import Dice
from random_graphs.campaign import Tally, try_seed
from random_graphs.case import generate
from random_graphs.graph import GRAPHCORE
from random_graphs.judge import PASSED, anchors_of, closeness, judge
from random_graphs.operands import Generator
from random_graphs.ops.registry import GENERATORS
from random_graphs.settings import draw_settings
from random_graphs.shrink import shrink

SEEDS = range(200)


def documented_ops():
    manual = (Path(__file__).parents[2] / "docs/ops.md").read_text()
    _, standard, graphcore = re.split(r"^## .*", manual, flags=re.MULTILINE)
    return {
        prefix + name
        for prefix, table in [("", standard), (GRAPHCORE, graphcore)]
        for name in re.findall(r"^\| (\w+) \|", table, re.MULTILINE)[1:]
    }


def ops_made_by(entry):
    settings = replace(draw_settings(Dice(0)), opset=min(entry.opsets[-1], 24), trains=False)
    for seed in range(20):
        g = Generator(seed, settings)
        if g.attempt(lambda g=g: entry.generate(g, entry.op)):
            return {each.op for each in g.scope.nodes}
    return set()


def test_every_documented_op_is_generated():
    assert {each.op for each in GENERATORS if each.op in ops_made_by(each)} == documented_ops()


def test_a_slice_of_the_seeds():
    tally = Tally()
    for seed in SEEDS:
        tally += try_seed(seed)
    assert not tally.reports, "\n".join(tally.reports)
    assert tally.verdicts[PASSED] >= 0.98 * len(SEEDS)
    assert tally.closeness["loosely"] <= 0.05 * tally.closeness.total()
    assert tally.witnessed.total() >= 0.75 * tally.ops.total()


def spoilt(name):
    """The device gets one element of the output wrong, by a thousandth of the largest."""
    run = ipusim.Device.run

    def spoil(*arguments, **options):
        result = run(*arguments, **options)
        if name in result.outputs:
            x = result.outputs[name]
            x.flat[-1] += abs(x).max() / 1000
        return result

    return mock.patch.object(ipusim.Device, "run", spoil)


def closely_checked_tensors(of_gradients):
    for case in map(generate, SEEDS):
        names = anchors_of(case) if of_gradients else [x.name for x in case.graph.outputs]
        for name in names if len(case.graph.nodes) > 4 else []:
            if closeness(case.samples[0].expected[name]) == "to 1e-05":
                yield case, name


@pytest.mark.parametrize("of_gradients", [False, True])
def test_a_small_error_is_caught_and_shrunk(of_gradients):
    case, name = next(closely_checked_tensors(of_gradients))
    with spoilt(name):
        assert name in judge(case).detail
        smallest = shrink(case, lambda smaller: judge(smaller).is_failure)
    assert len(smallest.graph.nodes) < len(case.graph.nodes)
    assert not smallest.settings.plainer()
