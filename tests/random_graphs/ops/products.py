"""Convolutions and matrix products."""

import math
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F

from harness.torch_conv import pad_field, torch_conv
from random_graphs.bounds import (
    SINGLE,
    Unfit,
    blurred,
    move,
    product,
    rounded,
    with_rounded_gradient,
)
from random_graphs.graph import GRAPHCORE as GC
from random_graphs.operands import FLOATS, NUMBERS
from random_graphs.ops.elementwise import whole_factor
from random_graphs.ops.registry import generates

# Multiply-adds, for each element that a tensor may have.
MOST_WORK = 200


def hints(g, dtype):
    """A node's own options, and the format of its partial sums."""
    chosen = {}
    if g.chance(0.25):
        chosen = g.some(
            __available_memory=[[0.0], [0.01], [0.1], [1.0]],
            __partials_type=[["half"], ["float"]],
            __enable_conv_dithering=[[0], [1]],
        )
    default = ["half" if g.arithmetic.half_partials else "float"]
    is_half = chosen.get("__partials_type", default) == ["half"]
    return chosen, g.arithmetic.format(dtype) if is_half else SINGLE


def weights(g, shape, dtype):
    return g.shaped(shape, dtype, "weight" if g.chance(0.7) else None)


def require_light(g, work):
    if work > MOST_WORK * g.settings.elements:
        raise Unfit("it is too much work")


def grouping(g, channels):
    """The groups, and the output channels of each."""
    if g.chance(0.2):
        return channels, g.one_of(1, 1, 1, 2)
    groups = g.choice([n for n in (1, 1, 1, 2, 3, 4, 8) if channels % n == 0])
    return groups, g.length(33 // groups)


def convolution(g, x, multi=False):
    """The operands and the attributes of a convolution of `x`."""
    axes = x.rank - 2
    groups, outputs = grouping(g, x.shape[1])
    attributes = {
        "strides": [g.one_of(1, 1, 1, 2, 2, 3) for _ in range(axes)],
        "dilations": [g.one_of(1, 1, 1, 2) for _ in range(axes)],
        "pads": [g.one_of(0, 0, 1, 1, 2, 3) for _ in range(2 * axes)],
    }
    field = np.array(x.shape[2:])
    if multi:
        attributes["inDilations"] = [g.one_of(1, 1, 2) for _ in range(axes)]
        attributes["outPads"] = [g.one_of(0, 0, 0, 1, 2) for _ in range(2 * axes)]
        field = (field - 1) * attributes["inDilations"] + 1
    else:
        attributes["group"] = groups
    field += np.reshape(attributes["pads"], (2, axes)).sum(0)
    longest = ((field - 1) // attributes["dilations"] + 1).tolist()
    kernel = [min(g.one_of(1, 2, 3, 3, 7 - 2 * (axes - 1)), n) for n in longest]
    if g.chance(0.2):
        kernel[-1] = g.length(longest[-1])
    require_light(g, x.shape[0] * field.prod() * x.shape[1] * outputs * math.prod(kernel))
    w = weights(g, [groups * outputs, x.shape[1] // groups, *kernel], x.dtype)
    return [x, w, weights(g, [groups * outputs], x.dtype) if g.chance(0.5) else None], attributes


def multiplied(function, format, *balls):
    return product(function, *(x for x in balls if x), steps_in=format)


def images(g):
    return g.pick(FLOATS, 3, g.one_of(4, 4, 5))


def add_conv(g, may_be_rescaled=False):
    """A batch norm that is folded in rescales the weights and the bias, and rounds them again."""
    operands, attributes = convolution(g, images(g))
    options, format = hints(g, operands[0].dtype)
    stored = g.arithmetic.format(operands[0].dtype)

    def function(x, *rest):
        if may_be_rescaled:
            rest = [w and blurred(w, 2 * stored.ulp * w.size + 16 * stored.smallest) for w in rest]
        return multiplied(partial(torch_conv, **attributes), format, x, *rest)

    return g.add("Conv", operands, function, **attributes, **options)


@generates("Conv", weight=8)
def conv(g, _):
    add_conv(g)


@generates(GC + "MultiConv", weight=2)
def multi_conv(g, op):
    first = images(g)
    inputs = [first, *(images(g) for _ in range(g.randint(0, 2)))]
    convs = [convolution(g, g.coerce(x, x.shape, first.dtype), multi=True) for x in inputs]
    joined = {key: [n for _, each in convs for n in each[key]] for key in convs[0][1]}
    options, format = hints(g, first.dtype)
    options |= g.some(
        planType=["serial", "parallel"], perConvReservedTiles=[0, 1, 3], cycleBackOff=[0.0, 0.5]
    )

    def function(*balls):
        return [
            multiplied(partial(torch_conv, **attributes), format, *balls[3 * i : 3 * i + 3])
            for i, (_, attributes) in enumerate(convs)
        ]

    operands = [x for each, _ in convs for x in each]
    g.add(
        op, operands, function, [first.dtype] * len(convs), numConvs=len(convs), **joined, **options
    )


@generates("ConvTranspose", weight=2)
def conv_transpose(g, op):
    x = images(g)
    axes = x.rank - 2
    groups, outputs = grouping(g, x.shape[1])
    kernel, strides, dilations = ([g.randint(1, most) for _ in range(axes)] for most in (3, 3, 2))
    extra = [g.randrange(n) for n in strides]
    pads = [g.one_of(0, 0, 1, 2) for _ in range(2 * axes)]
    field = (np.array(x.shape[2:]) - 1) * strides + (np.array(kernel) - 1) * dilations + 1 + extra
    if (field <= np.reshape(pads, (2, axes)).sum(0)).any():
        raise Unfit("the pads leave nothing")
    require_light(g, x.shape[0] * field.prod() * x.shape[1] * outputs * math.prod(kernel))
    w = weights(g, [x.shape[1], outputs, *kernel], x.dtype)
    bias = weights(g, [groups * outputs], x.dtype) if g.chance(0.5) else None
    options, format = hints(g, x.dtype)

    def function(x, w, bias=None):
        whole = getattr(F, f"conv_transpose{axes}d")(
            x, w, bias, strides, 0, extra, groups, dilations
        )
        return pad_field(whole, [-n for n in pads])

    window = {"strides": strides, "dilations": dilations, "pads": pads, "output_padding": extra}
    g.add(
        op, [x, w, bias], partial(multiplied, function, format), group=groups, **window, **options
    )


@generates("MatMul", weight=6)
def matrix_product(g, op):
    x = g.pick(NUMBERS, 1, 4, empty=True)
    is_left = g.chance(0.7)
    depth = x.shape[-1] if is_left else x.shape[-min(2, x.rank)]
    width = g.length(130)
    require_light(g, x.count * width * (1 if x.is_float else 20))
    batch = (
        [g.length(3) if n == 1 else n for n in g.shape_within(x.shape[:-2])]
        if g.chance(0.5)
        else []
    )
    if x.rank > 2 and any(
        n not in (1, m) and m != 1 for n, m in zip(batch[::-1], x.shape[-3::-1], strict=False)
    ):
        batch = []
    shape = [depth] if g.chance(0.1) else [*batch, *([depth, width] if is_left else [width, depth])]
    w = weights(g, shape, x.dtype)
    options, format = hints(g, x.dtype)
    g.add(op, [x, w] if is_left else [w, x], partial(multiplied, torch.matmul, format), **options)


@generates("Gemm", weight=3)
def general_product(g, op):
    x = g.pick(NUMBERS, 2, 2)
    turns_x, turns_w, width = g.randint(0, 1), g.randint(0, 1), g.length(130)
    rows, depth = x.shape[::-1] if turns_x else x.shape
    require_light(g, x.count * width * (1 if x.is_float else 20))
    w = weights(g, [width, depth] if turns_w else [depth, width], x.dtype)
    has_addend = g.opset < 11 or g.chance(0.7)
    addend = weights(g, g.shape_within([rows, width]), x.dtype) if has_addend else None
    alpha, beta = (whole_factor(g, x) for _ in "ab") if g.chance(0.4) else (1.0, 1.0)
    options, format = hints(g, x.dtype)

    stored = g.arithmetic.format(x.dtype)

    def times(x, w, bias=0):
        return (x.T if turns_x else x) @ (w.T if turns_w else w) + bias

    def function(ball, w, addend):
        if not addend or (alpha, beta) != (1, 1):
            y = with_rounded_gradient(multiplied(times, format, ball, w), stored) * alpha
            return y + addend * beta if addend else y
        if math.prod(addend.shape[:-1]) == 1:
            return multiplied(times, format, ball, w, move(lambda x: x.expand(1, width), addend))
        y = multiplied(times, format, ball, w)
        return (rounded(y, stored, nearest=False) if x.is_float else y) + addend

    g.add(
        op,
        [x, w, addend],
        function,
        transA=turns_x,
        transB=turns_w,
        alpha=alpha,
        beta=beta,
        **options,
    )
