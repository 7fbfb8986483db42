"""Ops that only move elements, and those that make constants."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from onnx import numpy_helper

from random_graphs.bounds import Unfit, exact, move
from random_graphs.graph import GRAPHCORE as GC
from random_graphs.operands import ANY, NUMBERS
from random_graphs.ops.registry import generates


def rearranged(g, op, x, arrange, *operands, **attributes):
    """`arrange` is a NumPy function, and shows where each element goes."""
    places = torch.from_numpy(np.array(arrange(np.arange(x.count).reshape(x.shape))))
    return g.view(op, x, lambda x: x.reshape(-1)[places], *operands, **attributes)


def some_axes(g, rank, least=1):
    return g.sample(range(rank), g.randint(min(least, rank), rank))


@generates("Identity", GC + "Nop", weight=0.6)
def identity(g, op):
    g.add(op, [g.pick(empty=True)], lambda x: x)


def detach(g, x):
    return g.add(GC + "Detach", [x], lambda x: x.detached())


@generates(GC + "Detach", weight=0.5)
def stop_gradient(g, _):
    detach(g, g.pick())


@generates("Reshape", weight=3)
def reshape(g, _):
    x = g.pick()
    g.reshape(x, g.factors(x.count, g.randint(x.count > 1, 5)))


@generates("Flatten")
def flatten(g, op):
    x = g.pick(least=1, empty=True)
    axis = g.randint(0, x.rank)
    shape = math.prod(x.shape[:axis]), math.prod(x.shape[axis:])
    g.view(op, x, lambda x: x.reshape(shape), axis=axis)


@generates("Squeeze")
def squeeze(g, op):
    x = g.pick(least=1)
    if 1 not in x.shape:
        x = g.slice(x, {g.randrange(x.rank): (-1, 2**62, 1)})
    ones = [axis for axis in range(x.rank) if x.shape[axis] == 1]
    axes = g.sample(ones, g.randint(1, len(ones)))
    operands, attributes = g.listed(13, axes=[g.spelt(axis, x.rank) for axis in axes])
    g.view(op, x, lambda x: x.squeeze(axes), *operands, **attributes)


@generates("Unsqueeze")
def unsqueeze(g, op):
    x = g.pick(most=4, empty=True)
    count = g.randint(1, 2)
    axes = [g.spelt(axis, x.rank + count) for axis in g.sample(range(x.rank + count), count)]
    operands, attributes = g.listed(13, axes=axes)
    rearranged(g, op, x, lambda x: np.expand_dims(x, axes), *operands, **attributes)


@generates("Transpose", weight=4)
def transpose(g, _):
    x = g.pick(least=2, empty=True)
    g.transpose(x, g.shuffled(range(x.rank)))


@generates("Expand", weight=2)
def expand(g, _):
    x = g.pick(most=4, empty=True)
    g.expand(
        x, [g.length(9) if n == 1 else g.one_of(1, n) for n in (1, *x.shape)][g.randint(0, 1) :]
    )


@generates("Tile")
def tile(g, op):
    x = g.pick(least=1, empty=True)
    repeats = [g.one_of(1, 1, 2, 3) for _ in x.shape]
    rearranged(g, op, x, lambda x: np.tile(x, repeats), g.literal(repeats))


@generates("Concat", weight=3)
def concat(g, _):
    x = g.pick(least=1, empty=True)
    axis = g.randrange(x.rank)
    lengths = [
        g.one_of(x.shape[axis], g.length(17), g.randint(0, 3)) for _ in range(g.randint(1, 3))
    ]
    others = [g.shaped([*x.shape[:axis], n, *x.shape[axis + 1 :]], x.dtype) for n in lengths]
    g.concat(g.shuffled([x, *others]), axis)


@generates("Slice", weight=4)
def cut(g, _):
    x = g.pick(least=1)
    spans = {}
    for axis in some_axes(g, x.rank):
        length = x.shape[axis]
        first = g.randrange(length) if g.chance(0.5) else g.randint(0, min(2, length - 1))
        end = first if g.chance(0.01) else g.randint(max(first + 1, length // 2), length)
        step = 1 if g.opset < 10 else g.one_of(1, 1, 1, 2, 3, -1, -2)
        if step > 0:
            spans[axis] = (
                g.one_of(first, first - length),
                2**63 - 1 if end == length else end,
                step,
            )
        else:
            spans[axis] = (max(end - 1, 0), first - 1 - length, step)
    g.slice(x, spans)


@generates("Split", weight=2)
def split(g, op):
    x = g.pick(least=1)
    axis = g.randrange(x.rank)
    length = x.shape[axis]
    cuts = sorted(g.sample(range(1, length), min(g.randint(1, 3), length - 1)))
    sizes = np.diff([0, *cuts, length]).tolist()
    operands, attributes = g.listed(13, split=sizes)

    def function(x, *_):
        return [move(lambda x, i=i: x.split(sizes, axis)[i], x) for i in range(len(sizes))]

    g.add(
        op,
        [x, *operands],
        function,
        [x.dtype] * len(sizes),
        axis=g.spelt(axis, x.rank),
        **attributes,
    )


@generates("Pad", weight=3)
def pad(g, op):
    x = g.pick(least=1)
    mode = g.one_of("constant", "constant", "edge", "reflect", "wrap" if g.opset >= 19 else "edge")
    margins = [[g.one_of(0, 0, 0, 1, 2, 3, -1) for _ in "lu"] for _ in x.shape]
    kept = tuple(
        slice(max(-a, 0), n + min(b, 0)) for n, (a, b) in zip(x.shape, margins, strict=True)
    )
    places = np.arange(x.count).reshape(x.shape)[kept]
    widths = np.maximum(margins, 0)
    if places.size == 0 or (mode != "constant" and (widths.max(1) >= places.shape).any()):
        raise Unfit("there is too little to pad from")
    filling = {"constant_values": x.count} if mode == "constant" else {}
    places = torch.from_numpy(np.pad(places, widths, mode, **filling))
    operands, attributes = g.listed(11, pads=np.transpose(margins).ravel().tolist())
    if filling and operands and g.chance(0.5):
        operands.append(g.shaped([], x.dtype))

    def arrange(x, value):
        return torch.cat([x.reshape(-1), value[None]])[places]

    def function(ball, _=None, value=None):
        return move(arrange, ball, value or exact(0), steps_in=g.arithmetic.format(x.dtype))

    g.add(op, [x, *operands], function, mode=mode, **attributes)


@generates("DepthToSpace")
def depth_to_space(g, op):
    x = g.pick(least=4, most=4)
    size = g.one_of(2, 2, 3)
    if x.shape[1] % size**2:
        x = g.concat([x, g.shaped([x.shape[0], -x.shape[1] % size**2, *x.shape[2:]], x.dtype)], 1)
    attributes = g.some(mode=["DCR", "CRD"]) if g.opset >= 11 else {}

    def function(x):
        if attributes.get("mode") != "CRD":
            x = x.unflatten(1, (size**2, -1)).transpose(1, 2).flatten(1, 2)
        return F.pixel_shuffle(x, size)

    g.view(op, x, function, blocksize=size, **attributes)


@generates("SpaceToDepth")
def space_to_depth(g, op):
    x = g.pick(least=4, most=4)
    size = g.one_of(2, 2, 3)
    if x.shape[2] % size or x.shape[3] % size:
        x = g.coerce(x, [*x.shape[:2], *(n + -n % size for n in x.shape[2:])], x.dtype)

    def function(x):
        return F.pixel_unshuffle(x, size).unflatten(1, (-1, size**2)).transpose(1, 2).flatten(1, 2)

    g.view(op, x, function, blocksize=size)


@generates(GC + "Reverse")
def reverse(g, op):
    x = g.pick(least=1)
    axes = some_axes(g, x.rank)
    g.view(op, x, lambda x: x.flip(axes), dimensions=axes)


@generates(GC + "Subsample")
def subsample(g, op):
    x = g.pick(least=1)
    strides = [g.one_of(1, 1, 2, 3) for _ in x.shape]
    g.view(op, x, lambda x: x[tuple(slice(None, None, n) for n in strides)], strides=strides)


@generates("Trilu", since=14)
def triangle(g, op):
    upper = g.randint(0, 1)

    def function(x, k=None):
        return move(lambda x: (x.triu if upper else x.tril)(int(k.centre) if k else 0), x)

    k = g.drawn(lambda rng: rng.integers(-4, 5), [], np.int64) if g.chance(0.7) else None
    g.add(op, [g.pick(least=2), k], function, upper=upper)


@generates("Constant", "ConstantOfShape", weight=0.5)
def constant(g, op):
    shape = list(g.pick(empty=True).shape)
    data = g.fresh(shape if op == "Constant" else [1], g.new_type(ANY)).data
    whole = data if op == "Constant" else np.full(shape, data[0])
    operands = [] if op == "Constant" else [g.literal(shape)]
    g.add(op, operands, lambda *_: exact(whole), data.dtype, value=numpy_helper.from_array(data))


@generates("Range", since=11, weight=0.5)
def count_up(g, op):
    dtype = g.new_type("fi")
    start, step = g.randint(-5, 5), g.one_of(1, 2, -3, 0.25 if dtype.kind == "f" else -1)
    ends = [start, start + step * g.length(40), step]
    g.add(op, [g.literal(n, dtype) for n in ends], lambda *_: exact(np.arange(*ends)))


@generates("Shape", weight=0.6)
def shape_of(g, op):
    x = g.pick(least=1)
    shape = g.add(op, [x], lambda x: exact(x.shape), np.int64)
    other = g.coerce(g.pick(), [x.count], x.dtype)
    g.view("Reshape", other, lambda other: other.reshape(x.shape), shape)


@generates("Size", weight=0.4)
def size_of(g, op):
    g.add(op, [g.pick(NUMBERS, empty=True)], lambda x: exact(math.prod(x.shape)), np.int64)
