"""Gathers and scatters. NumPy's indexing says which position each element has."""

import numpy as np
import torch

from random_graphs.bounds import Unfit, exact, extreme, linear, move, product
from random_graphs.graph import GRAPHCORE as GC
from random_graphs.operands import ANY, NUMBERS
from random_graphs.ops.registry import generates
from random_graphs.ops.views import some_axes


def positions(shape):
    return np.arange(np.prod(shape, dtype=int)).reshape(shape)


def along(shape, axis, indices):
    """The positions that GatherElements reads."""
    places = list(np.indices(indices.shape))
    places[axis] = indices
    return positions(shape)[tuple(places)]


def by_tuples(shape, indices, batch_axes=0):
    """The positions that GatherND reads."""
    batches = np.indices(indices.shape[:-1])[:batch_axes]
    return positions(shape)[(*batches, *np.moveaxis(indices, -1, 0))]


def gather(g, op, x, indices, locate, **attributes):
    format = g.arithmetic.format(x.dtype)

    def function(x, indices):
        places = torch.from_numpy(np.array(locate(indices.integers())))
        return move(lambda x: x.reshape(-1)[places], x, steps_in=format)

    g.add(op, [x, indices], function, **attributes)


def scattered(g, dtype, x, places, updates, reduction, reads_x=True):
    """Each element's row holds its old value and then its updates, in order."""
    places, count = places.ravel(), x.centre.numel()
    order = np.argsort(places, kind="stable")
    turns = np.arange(len(places)) - np.searchsorted(places[order], places[order])
    if count * turns.max() > 20 * g.settings.elements:
        raise Unfit("the table would be too large")
    table = np.full((count, turns.max() + 2), -1)
    table[:, 0] = range(count)
    table[places[order], turns + 1] = count + order
    if not reads_x:
        table[places, 0] = -1
    filler = exact([reduction == "mul"])
    sources = move(lambda *x: torch.cat([each.reshape(-1) for each in x]), x, updates, filler)
    if reduction == "none":
        if g.settings.trains and turns.any():
            raise Unfit("ONNX forbids repeats, and the overwritten have no agreed gradient")
        return sources.take(table.max(1)).reshape(x.shape)
    rows, format = sources.take(table), g.arithmetic.format(dtype)
    if reduction in ("max", "min"):
        result = extreme(rows, reduction == "max", "evenly", table >= 0)
    elif reduction == "mul":
        result = product(lambda x: x.prod(-1), rows, steps_in=format, factors=table.shape[1] + 2)
    else:
        result = linear(lambda x: x.sum(-1), rows, steps_in=format)
    return result.reshape(x.shape)


def reduction_for(g, x):
    if g.opset < 16 or x.dtype.kind == "b":
        return "none"
    return g.one_of("none", "add", "add", "mul", *(["max", "min"] if g.opset >= 18 else []))


def index_type(g):
    return g.one_of(np.int64, np.int32)


def index_shape(g, x, axis, most=None):
    shape = [n if g.chance(0.8) else g.randint(1, n) for n in x.shape]
    shape[axis] = g.length(most or 33)
    return shape


def index_tuples(g, shape, lengths):
    wraps = g.chance(0.3)

    def draw(rng):
        return rng.integers(-np.array(lengths) * wraps, lengths, [*shape, len(lengths)])

    return g.drawn(draw, [*shape, len(lengths)], np.int64)


@generates("Gather", weight=3)
def gather_slices(g, op):
    x = g.pick(least=1)
    axis = g.randrange(x.rank)
    shape = [g.length(g.one_of(4, 40)) for _ in range(g.one_of(0, 1, 1, 2))]
    indices = g.indices(shape, x.shape[axis], index_type(g))
    gather(
        g, op, x, indices, lambda i: positions(x.shape).take(i, axis), axis=g.spelt(axis, x.rank)
    )


@generates("GatherElements", since=11, weight=2)
def gather_elements(g, op):
    x = g.pick(least=1)
    axis = g.randrange(x.rank)
    indices = g.indices(index_shape(g, x, axis), x.shape[axis], index_type(g))
    gather(g, op, x, indices, lambda i: along(x.shape, axis, i), axis=g.spelt(axis, x.rank))


@generates("GatherND", since=12, weight=1.5)
def gather_tuples(g, op):
    x = g.pick(least=1)
    batch = g.randrange(x.rank) if g.chance(0.4) else 0
    shape = [*x.shape[:batch], *(g.length(7) for _ in range(g.randint(0, 2)))]
    indices = index_tuples(g, shape, x.shape[batch : g.randint(batch + 1, x.rank)])
    gather(g, op, x, indices, lambda i: by_tuples(x.shape, i, batch), batch_dims=batch)


@generates("Scatter", until=10, weight=4)
@generates("ScatterElements", since=11, weight=2)
def scatter_elements(g, op):
    x = g.pick(least=1)
    axis, reduction = g.randrange(x.rank), reduction_for(g, x)
    is_distinct = reduction == "none" and (g.settings.trains or g.chance(0.5))
    shape = index_shape(g, x, axis, x.shape[axis] if is_distinct else None)
    indices = g.indices(
        shape, x.shape[axis], index_type(g), distinct_along=axis if is_distinct else None
    )
    attributes = {} if reduction == "none" else {"reduction": reduction}

    def function(ball, indices, updates):
        places = along(x.shape, axis, indices.integers())
        return scattered(g, x.dtype, ball, places, updates, reduction)

    g.add(
        op,
        [x, indices, g.shaped(shape, x.dtype)],
        function,
        axis=g.spelt(axis, x.rank),
        **attributes,
    )


@generates("ScatterND", since=11, weight=1.5)
def scatter_tuples(g, op):
    x = g.pick(least=1)
    width, reduction = g.randint(1, x.rank), reduction_for(g, x)
    shape = [g.length(7) for _ in range(g.randint(0, 2))]
    attributes = {} if reduction == "none" else {"reduction": reduction}

    def function(ball, indices, updates):
        return scattered(
            g, x.dtype, ball, by_tuples(x.shape, indices.integers()), updates, reduction
        )

    indices = index_tuples(g, shape, x.shape[:width])
    g.add(op, [x, indices, g.shaped([*shape, *x.shape[width:]], x.dtype)], function, **attributes)


@generates(GC + "ScatterReduce", weight=1.5)
def scatter_reduce(g, op):
    """As torch.scatter_reduce, which without initial values leaves them out."""
    updates = g.pick(NUMBERS, least=1)
    axis, reduction = g.randrange(updates.rank), g.one_of("sum", "sum", "mul", "max", "min", "none")
    shape = [*updates.shape[:axis], g.length(33), *updates.shape[axis + 1 :]]
    line = [n if i == axis else 1 for i, n in enumerate(updates.shape)]
    indices = g.indices(g.one_of(line, updates.shape), shape[axis], np.int32, negative=False)
    initial = g.shaped(shape, updates.dtype) if g.chance(0.5) else None

    def function(ball, indices, initial):
        places = along(shape, axis, np.broadcast_to(indices.integers(), ball.shape))
        x = initial or exact(np.full(shape, reduction == "mul"))
        return scattered(g, updates.dtype, x, places, ball, reduction, initial is not None)

    g.add(
        op,
        [updates, indices, initial],
        function,
        axis=axis,
        axis_size=shape[axis],
        reduction=reduction,
    )


@generates(GC + "DynamicSlice", GC + "DynamicUpdate")
def dynamic_window(g, op):
    x = g.pick(least=1)
    axes = sorted(some_axes(g, x.rank)[:2])
    sizes = [g.randint(1, x.shape[axis]) for axis in axes]
    room = np.take(x.shape, axes) - sizes
    offsets = g.drawn(lambda rng: rng.integers(0, room + 1), [len(axes)], np.uint32)

    def locate(offsets):
        places = positions(x.shape)
        for axis, start, size in zip(axes, offsets, sizes, strict=True):
            places = places.take(range(start, start + size), axis)
        return places

    def update(ball, offsets, updates):
        return scattered(g, x.dtype, ball, locate(offsets.integers()), updates, "none")

    if op == GC + "DynamicSlice":
        gather(g, op, x, offsets, locate, axes=axes, sizes=sizes)
    else:
        updates = g.shaped(locate([0] * len(axes)).shape, x.dtype)
        g.add(op, [x, offsets, updates], update, axes=axes, sizes=sizes)


@generates("OneHot")
def one_hot(g, op):
    depth = g.length(17)
    indices = g.indices(g.pick(most=3).shape, depth, index_type(g))
    axis = g.randint(0, indices.rank)

    def function(indices, _, values):
        is_hot = np.eye(depth, dtype=int)[indices.integers()]
        return values.take(np.moveaxis(is_hot, -1, axis).copy())

    values = g.shaped([2], g.new_type(ANY))
    g.add(op, [indices, g.literal(depth), values], function, values.dtype, axis=axis)
