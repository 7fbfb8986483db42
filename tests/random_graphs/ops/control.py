"""Ops with bodies, whose reference is Python's control flow, and random ops, held to properties."""

import math

import numpy as np
import torch

from harness.models import onnx_type
from random_graphs.bounds import Unfit, exact, move
from random_graphs.graph import GRAPHCORE as GC
from random_graphs.operands import FLOATS
from random_graphs.ops.elementwise import comparison, where
from random_graphs.ops.registry import generates, grow
from random_graphs.ops.views import detach

# Chance alone takes a statistic this many deviations from its mean once in 10^11 times.
DEVIATIONS = 7


def grow_body(g):
    if g.depth > 2 or len(g.pool) > 30:
        raise Unfit("it is large enough already")
    for _ in range(g.randint(1, 3)):
        grow(g)


def made_like(g, x):
    """A result of the body with the type of `x`. It may be any value that the body can see."""
    if not g.pool:
        return g.shaped(x.shape, x.dtype)
    alike = [y for y in g.pool if (y.shape, y.dtype) == (x.shape, x.dtype)]
    if alike and g.chance(0.3):
        return g.choice(alike)
    return g.coerce(g.pool[-1] if g.chance(0.7) else g.choice(g.pool), x.shape, x.dtype)


def own(g, body, values):
    """ONNX wants a body's outputs to be its own, and each to have its own name."""
    for x in values:
        is_own = x in body.parameters or any(x in each.results for each in body.nodes)
        is_new = is_own and x not in body.outputs
        body.outputs.append(x if is_new else g.add("Identity", [x], lambda x: x))


def run(g, body, arguments, captured):
    return body.evaluate(
        {**captured, **dict(zip(body.parameters, arguments, strict=True))}, g.arithmetic
    )


def keep_from_the_loss(g, results):
    """Loops and branches have no gradients."""
    if g.settings.trains:
        del g.pool[-len(results) :]
        g.hidden.update(results)
        for x in results:
            detach(g, x)


def condition(g):
    if g.chance(0.5):
        return g.drawn(
            lambda rng: rng.random() < 0.6, [], bool, g.one_of("input", "input", "literal")
        )
    x = g.pick()
    return g.coerce(comparison(g, "Less", [x, g.shaped([], x.dtype)]), [], np.dtype(bool))


@generates(GC + "Call")
def call(g, op):
    operands = [g.pick() for _ in range(g.randint(1, 2))]
    with g.body() as body:
        g.pool += [g.parameter(x.dtype, x.ball) for x in operands]
        grow_body(g)
        own(g, body, [g.pool[-1], g.choice(g.pool)][: g.randint(1, 2)])
    captures, count = body.free_values, len(operands)

    def function(*balls):
        return run(g, body, balls[:count], dict(zip(captures, balls[count:], strict=True)))

    g.add(op, operands, function, [x.dtype for x in body.outputs], captures=captures, callee=body)


@generates("If", weight=2)
def branch(g, op):
    test = condition(g)
    with g.body() as first:
        grow_body(g)
        own(g, first, [g.pool[-1], g.choice(g.pool)][: g.randint(1, 2)])
    with g.body() as second:
        if g.chance(0.8):
            grow_body(g)
        own(g, second, [made_like(g, x) for x in first.outputs])
    captures = list(dict.fromkeys(first.free_values + second.free_values))

    def function(test, *balls):
        return run(g, first if test.centre else second, [], dict(zip(captures, balls, strict=True)))

    types = [x.dtype for x in first.outputs]
    results = g.add(
        op, [test], function, types, captures=captures, then_branch=first, else_branch=second
    )
    keep_from_the_loss(g, results)


@generates("Loop", weight=3)
def loop(g, op):
    initial = [g.pick() for _ in range(g.randint(1, 3))]
    is_counted = g.chance(0.6)
    role = "literal" if is_counted else None
    limit = g.drawn(lambda rng: rng.choice([0, 1, 2, 2, 3, 3, 4]), [], np.int64, role)
    starts = None if g.chance(0.4) else g.literal(True, bool) if is_counted else condition(g)
    with g.body() as body:
        number, going = g.parameter(np.int64, exact(0)), g.parameter(bool, exact(1))
        g.pool += [number, *(g.parameter(x.dtype, x.ball) for x in initial)]
        grow_body(g)
        carried = [made_like(g, x) for x in initial]
        scanned = [g.choice(g.pool[-4:])] if is_counted and limit.data and g.chance(0.5) else []
        goes_on = going if is_counted or not starts else condition(g)
        own(g, body, [goes_on, *carried, *scanned])
    captures, count = body.free_values, len(initial)

    def function(limit, starts, *balls):
        values, captured = balls[:count], dict(zip(captures, balls[count:], strict=True))
        going, rows = starts or exact(1), []
        while len(rows) < limit.centre and going.centre:
            going, *results = run(g, body, [exact(len(rows)), going, *values], captured)
            values = results[:count]
            rows.append(results[count:])
        return [
            *values,
            *(move(lambda *x: torch.stack(x), *each) for each in zip(*rows, strict=True)),
        ]

    types = [x.dtype for x in initial + scanned]
    keep_from_the_loss(
        g, g.add(op, [limit, starts, *initial], function, types, captures=captures, body=body)
    )


def near(mean, deviation, slack=0):
    def check(values):
        room = DEVIATIONS * deviation / math.sqrt(values.size) + slack
        return abs(values.mean(dtype=np.float64) - mean) <= room

    return check


def require_outermost(g):
    if g.depth:
        raise Unfit("a body cannot return what a property needs")


@generates("RandomUniform", "RandomNormal", weight=0.5)
def random_numbers(g, op):
    """They lie in their range, and have their distribution's mean and variance."""
    require_outermost(g)
    shape, dtype = g.new_shape(g.randint(1, 3)), g.new_type(FLOATS)
    mean, reach = g.one_of(0.0, 1.0, -3.0), g.one_of(0.5, 2.0)
    if op == "RandomUniform":
        attributes, variance = {"low": mean - reach, "high": mean + reach}, reach**2 / 3
    else:
        attributes, variance, reach = {"mean": mean, "scale": reach}, reach**2, 6 * reach
    attributes |= g.some(seed=[1.0, 7.0])
    attributes |= {"shape": shape, "dtype": onnx_type(dtype)}
    x = g.add(op, [], lambda: exact(np.zeros(shape)), dtype, checked=False, **attributes)
    has_mean, has_variance = near(mean, variance**0.5, 0.01), near(variance, 2 * variance, 0.01)

    def check(values):
        centred = values.astype(np.float64) - mean
        is_spread = values.size < 100 or has_variance(centred**2)
        return abs(centred).max() <= reach and has_mean(values) and is_spread

    g.properties[x] = check


@generates("Dropout", weight=1.5)
def dropout(g, op):
    """The mask keeps its share. Where it drops, adding the scaled operand fills the gap."""
    x = g.pick(FLOATS)
    if g.opset < 12 and g.settings.trains:
        raise Unfit("the mask is not a bool")
    if g.opset < 12 or g.chance(0.2):
        g.add(op, [x], lambda x: x)
        return
    ratio = g.one_of(0.5, 0.75)
    role = g.one_of("literal", "input")
    operands = [x, g.literal(ratio, np.float32), g.drawn(lambda _: True, [], bool, role)]
    require_outermost(g)

    def function(x, *_):
        """This keeps everything. The sum below is the same for every mask, as is its gradient."""
        return x * (1 / (1 - ratio)), exact(np.ones(x.shape))

    kept, mask = g.add(op, operands, function, [x.dtype, bool], checked=False, **g.some(seed=[3]))
    g.properties[mask] = near(1 - ratio, 0.5)
    pool = list(g.pool)
    scaled = g.add("Mul", [x, g.literal(1 / (1 - ratio), x.dtype)], lambda x, y: x * y)
    dropped = where(g, mask, g.literal(0, x.dtype), scaled)
    whole = g.add("Add", [kept, dropped], lambda x, y: x + y)
    g.pool[:] = [*pool, whole]
    g.hidden |= {kept, scaled, dropped}
