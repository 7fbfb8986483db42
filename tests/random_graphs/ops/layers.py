"""Pooling, normalization and resizing."""

import numpy as np
import torch
import torch.nn.functional as F

from harness.models import Const
from harness.models import op as one_node
from harness.reference import onnxruntime_outputs
from random_graphs.bounds import (
    SINGLE,
    Ball,
    Unfit,
    blurred,
    exact,
    extreme,
    linear,
    move,
    pointwise,
    product,
    ranking,
)
from random_graphs.graph import GRAPHCORE as GC
from random_graphs.operands import ANY, FLOATS
from random_graphs.ops.indexing import positions
from random_graphs.ops.products import add_conv, images
from random_graphs.ops.reductions import as_rows, total
from random_graphs.ops.registry import generates

PADDING, BEYOND = -1, -2
PRODUCTS = ("Conv", "ConvTranspose", "Gemm", "MatMul", GC + "MultiConv")


def windows(g, x, may_dilate):
    """A pool's attributes, and the position of each tap of each window."""
    axes = x.rank - 2
    kernel = [g.one_of(1, 2, 2, 3, 3, 6 - axes) for _ in range(axes)]
    strides = [g.one_of(1, 1, 2, 2, 3) for _ in range(axes)]
    dilations = [g.one_of(1, 1, 2) if may_dilate else 1 for _ in range(axes)]
    pads = [g.randrange(n) if g.chance(0.6) else 0 for n in kernel * 2]
    attributes = {"kernel_shape": kernel, "strides": strides, "pads": pads}
    attributes |= {"dilations": dilations} if may_dilate else {}
    attributes |= g.some(ceil_mode=[0, 1]) if g.opset >= 10 else {}
    table = np.pad(
        positions(x.shape),
        [(0, 0)] * 2 + np.reshape(pads, (2, -1)).T.tolist(),
        constant_values=PADDING,
    )
    table = np.pad(table, [(0, 0)] * 2 + [(0, 3)] * axes, constant_values=BEYOND)
    for i, length in enumerate(x.shape[2:]):
        room = length + pads[i] + pads[axes + i] - (kernel[i] - 1) * dilations[i] - 1
        if room < 0:
            raise Unfit("the window is larger than the field")
        starts = np.arange(0, room + (strides[i] if attributes.get("ceil_mode") else 1), strides[i])
        starts = starts[starts < length + pads[i]]
        taps = table.take(starts[:, None] + np.arange(kernel[i]) * dilations[i], i + 2)
        table = np.moveaxis(taps, i + 3, -1)
    table = table.reshape(*table.shape[: x.rank], -1)
    if not (table >= 0).any(-1).all() or table.size > 30 * g.settings.elements:
        raise Unfit("a window holds only padding, or there are too many")
    return attributes, table


def taps_of(x, table):
    places, present = torch.from_numpy(table.clip(0)), torch.from_numpy(table >= 0)
    return move(lambda x: x.reshape(-1)[places] * present, x)


@generates("MaxPool", weight=3)
def max_pool(g, op):
    x = images(g)
    if g.opset >= 12 and g.chance(0.05):
        x = g.cast(x, np.int8)
    attributes, table = windows(g, x, g.opset >= 10)
    has_indices = g.chance(0.3)

    def function(x):
        taps = taps_of(x, table)
        yield extreme(taps, True, "first", table >= 0)
        winner = ranking(Ball(taps.centre - 1e9 * torch.from_numpy(table < 0), taps.error), True, 1)
        yield exact(np.take_along_axis(table, winner.numpy(), -1)[..., 0])

    g.add(op, [x], function, [x.dtype, np.int64][: 1 + has_indices], **attributes)


@generates("AveragePool", weight=3)
def average_pool(g, op):
    x = images(g)
    attributes, table = windows(g, x, g.opset >= 19)
    counts_padding = g.randint(0, 1)
    counts = exact((table >= (PADDING if counts_padding else 0)).sum(-1))
    g.add(
        op,
        [x],
        lambda x: total(taps_of(x, table)) / counts,
        count_include_pad=counts_padding,
        **attributes,
    )


@generates("GlobalAveragePool", "GlobalMaxPool")
def global_pool(g, op):
    x = images(g)
    axes, shape = list(range(2, x.rank)), [*x.shape[:2], *[1] * (x.rank - 2)]
    if op == "GlobalAveragePool":
        g.add(op, [x], lambda x: x.mean(axes))
    else:
        g.add(op, [x], lambda x: extreme(as_rows(x, axes), True, "evenly").reshape(shape))


def epsilon(g):
    return g.one_of(2.0**-17, 2.0**-7, 0.25)


def standardized(x, axes, epsilon):
    """With the mean, the variance and the inverse deviation."""
    mean = x.mean(axes)
    centred = x - mean
    variance = (centred * centred).mean(axes)
    inverse = pointwise(torch.rsqrt, variance + epsilon)
    return centred * inverse, mean, variance, inverse


def per_channel(x, rank):
    return x.reshape(-1, *[1] * (rank - 2))


def is_product(g, x):
    made = [y for each in g.scope.all_nodes() if each.op in PRODUCTS for y in each.results]
    return any(
        y.shape == x.shape and torch.allclose(y.ball.centre, x.ball.centre, 0.01, 0.01)
        for y in made
    )


@generates("BatchNormalization", weight=3)
def batch_norm(g, op):
    trains, small = g.opset >= 14 and g.chance(0.4), epsilon(g)
    follows_conv = not trains and g.chance(0.5)
    x = add_conv(g, may_be_rescaled=True) if follows_conv else g.pick(FLOATS, least=2)
    if not trains and not follows_conv and is_product(g, x):
        raise Unfit("the product's bound does not allow for folding")
    role = "weight" if g.chance(0.7) else None
    scale, bias, mean = (g.fresh([x.shape[1]], x.dtype, role) for _ in range(3))
    variance = g.drawn(lambda rng: rng.integers(1, 9, x.shape[1]) / 4, [x.shape[1]], x.dtype, role)
    stored = g.arithmetic.format(x.dtype)

    def infer(ball, *parameters):
        scale, bias, mean, variance = (per_channel(each, x.rank) for each in parameters)
        factor = scale * pointwise(torch.rsqrt, variance.detached() + small)
        shift = bias - mean.detached() * factor
        if follows_conv:  # the shift joins the partial sums
            shift = blurred(shift, 4 * stored.ulp * shift.size)
        return ball * factor + shift

    def train(ball, scale, bias, *running):
        y, *batch, _ = standardized(ball, [0, *range(2, x.rank)], small)
        yield y * per_channel(scale, x.rank) + per_channel(bias, x.rank)
        for old, new in zip(running, batch, strict=True):
            yield (old * 0.75 + new.reshape(-1) * 0.25).detached()

    operands = [x, scale, bias, mean, variance]
    if trains:
        g.add(op, operands, train, [x.dtype] * 3, epsilon=small, momentum=0.75, training_mode=1)
    else:
        g.add(op, operands, infer, epsilon=small)


@generates("LayerNormalization", since=17, weight=2)
def layer_norm(g, op):
    x = g.pick(FLOATS, least=1)
    axis, small = g.randrange(x.rank), epsilon(g)

    def function(ball, scale, bias):
        y, mean, _, inverse = standardized(ball, list(range(axis, x.rank)), small)
        return y * scale + bias if bias else y * scale, mean, inverse

    operands = [x, g.shaped(x.shape[axis:], x.dtype)]
    operands.append(g.shaped(x.shape[axis:], x.dtype) if g.chance(0.7) else None)
    types = [x.dtype, np.float32, np.float32][: g.one_of(1, 1, 3)]
    g.add(op, operands, function, types, axis=g.spelt(axis, x.rank), epsilon=small)


@generates("GroupNormalization", since=21, weight=2)
@generates("InstanceNormalization", GC + "GroupNormalization")
def group_norm(g, op):
    x = images(g)
    channels, small = x.shape[1], epsilon(g)
    attributes = {}
    if op != "InstanceNormalization":
        attributes["num_groups"] = g.choice(
            [n for n in range(1, channels + 1) if channels % n == 0]
        )

    def function(ball, scale, bias):
        rows = ball.reshape(x.shape[0] * attributes.get("num_groups", channels), -1)
        y, mean, _, inverse = standardized(rows, [1], small)
        y = y.reshape(x.shape) * per_channel(scale, x.rank) + per_channel(bias, x.rank)
        return y, mean.reshape(-1), inverse.reshape(-1)

    operands = [x, g.shaped([channels], x.dtype), g.shaped([channels], x.dtype)]
    g.add(
        op,
        operands,
        function,
        [x.dtype] * (3 if op.startswith(GC) else 1),
        epsilon=small,
        **attributes,
    )


@generates("LRN")
def local_response_norm(g, op):
    x = g.pick(FLOATS, 3, 4)
    size, alpha, beta, bias = (
        g.randint(1, 5),
        g.one_of(0.125, 1.0),
        g.one_of(0.5, 0.75),
        g.one_of(1.0, 2.0),
    )

    def neighbours(x):
        padded = F.pad(x.movedim(1, -1), [(size - 1) // 2, size // 2])
        return padded.unfold(-1, size, 1).sum(-1).movedim(-1, 1)

    def function(x):
        base = linear(neighbours, x * x) * (alpha / size) + bias
        return x * pointwise(torch.exp, pointwise(torch.log, base) * -beta)

    g.add(op, [x], function, size=size, alpha=alpha, beta=beta, bias=bias)


@generates("Upsample", until=9, weight=4)
@generates("Resize", since=13, weight=3)
def resize(g, op):
    """Each axis is multiplied by what onnxruntime makes of an identity matrix."""
    mode = g.one_of("nearest", "linear", "cubic" if op == "Resize" else "nearest")
    x = g.pick(ANY if mode == "nearest" else FLOATS, 1, 4)
    attributes = {"mode": mode}
    # These scales are exact, so that no position is within rounding of a tie.
    choices = [1.5, 2, 3] if op == "Upsample" else [0.25, 0.5, 0.75, 1.5, 2, 3]
    scales = [1.0] * x.rank
    for axis in g.sample(range(x.rank), min(x.rank, g.randint(1, 2))):
        if x.shape[axis] <= 130:
            scales[axis] = g.choice([s for s in choices if s * x.shape[axis] % 1 == 0])
    if op == "Resize":
        kinds = ["half_pixel", "asymmetric", "pytorch_half_pixel"]
        attributes |= g.some(
            coordinate_transformation_mode=kinds + ["align_corners"] * (mode != "nearest")
        )
        if mode == "nearest":
            attributes |= g.some(nearest_mode=["floor", "ceil", "round_prefer_ceil"])
        if mode == "cubic":
            attributes |= g.some(exclude_outside=[1], cubic_coeff_a=[-0.5])
    skipped = [None] * (op == "Resize")

    def matrix(length, scale):
        identity, factors = np.eye(length, dtype=np.float32), Const(np.float32([1, scale]))
        case = one_node(op, identity, *skipped, factors, opset=g.opset, **attributes)
        return exact(onnxruntime_outputs(case)[0])

    matrices = {axis: matrix(x.shape[axis], s) for axis, s in enumerate(scales) if s != 1}
    format = g.arithmetic.format(x.dtype)

    def function(y, *_):
        for axis, weights in matrices.items():
            if mode == "nearest":
                chosen = weights.centre.argmax(0)
                y = move(lambda y, a=axis, i=chosen: y.index_select(a, i), y, steps_in=format)
                continue
            # onnxruntime works out positions in f32.
            weights = blurred(weights, 4 * SINGLE.ulp * (x.shape[axis] + 4) * near_taps(weights))
            y = product(lambda y, w, a=axis: (y.movedim(a, -1) @ w).movedim(-1, a), y, weights)
        return y

    if op == "Resize" and g.chance(0.5):
        sizes = [None, None, g.literal(np.multiply(x.shape, scales))]
    else:
        sizes = [*skipped, g.literal(scales, np.float32)]
    g.add(op, [x, *sizes], function, **attributes)


def near_taps(weights):
    return F.max_pool1d((weights.centre.T != 0).double(), 5, 1, 2).T
