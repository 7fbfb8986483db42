"""Reductions, selections, softmax and losses."""

import math

import numpy as np
import torch

from random_graphs.bounds import (
    Ball,
    Unfit,
    exact,
    extreme,
    linear,
    move,
    pointwise,
    product,
    ranking,
)
from random_graphs.graph import GRAPHCORE as GC
from random_graphs.operands import ANY, FLOATS, NUMBERS
from random_graphs.ops.elementwise import quotient, require_no_wrapping, whole_factor
from random_graphs.ops.registry import generates
from random_graphs.ops.views import some_axes


def as_rows(x, axes):
    """With `axes` made into one, at the end."""
    kept = [axis for axis in range(len(x.shape)) if axis not in axes]
    shape = [*(x.shape[axis] for axis in kept), math.prod(x.shape[axis] for axis in axes)]
    return move(lambda x: x.permute([*kept, *sorted(axes)]).reshape(shape), x)


def reduced_shape(shape, axes, keep):
    return [1 if i in axes else n for i, n in enumerate(shape) if keep or i not in axes]


def total(rows):
    return rows.sum([-1], keep=False)


def absolute(x):
    return pointwise(torch.abs, x, ulps=0)


def log(x):
    return pointwise(torch.log, x)


def mean(rows, dtype):
    count = exact(rows.shape[-1])
    if dtype.kind == "f":
        return total(rows) / count
    return quotient(require_no_wrapping(total(rows), dtype), count)


def below_peak(x, axes):
    peak = Ball(x.centre.amax(axes, keepdim=True))
    # The device's peak may be another number, which changes only how the difference rounds.
    return pointwise(torch.clone, x - peak, ulps=1), peak


def log_softmax(x, axes):
    shifted, _ = below_peak(x, axes)
    return shifted - log(pointwise(torch.exp, shifted).sum(axes))


def log_sum_exp(rows):
    shifted, peak = below_peak(rows, [-1])
    return log(pointwise(torch.exp, shifted).sum([-1])) + peak


# The types, and a function of rows and their type.
REDUCTIONS = {
    "ReduceL1": (NUMBERS, lambda x, dtype: total(require_no_wrapping(absolute(x), dtype))),
    "ReduceL2": (FLOATS, lambda x, _: pointwise(torch.sqrt, total(x * x))),
    "ReduceLogSum": (FLOATS, lambda x, _: log(total(x))),
    "ReduceLogSumExp": (FLOATS, lambda x, _: log_sum_exp(x)),
    "ReduceMax": (ANY, lambda x, _: extreme(x, True, "evenly")),
    "ReduceMean": (NUMBERS, mean),
    "ReduceMin": (ANY, lambda x, _: extreme(x, False, "evenly")),
    "ReduceProd": (NUMBERS, lambda x, _: product(lambda x: x.prod(-1), x, factors=x.shape[-1] + 2)),
    "ReduceSum": (NUMBERS, lambda x, _: total(x)),
    "ReduceSumSquare": (NUMBERS, lambda x, _: total(x * x)),
}


@generates(*REDUCTIONS)
@generates("ReduceSum", "ReduceMax")
def reduction(g, op):
    kinds, function = REDUCTIONS[op]
    x = g.pick(kinds, least=1, empty=op == "ReduceSum")
    x = g.positive(x) if op == "ReduceLogSum" else x
    axes, keep = some_axes(g, x.rank)[: g.one_of(1, 1, 2, 5)], g.randint(0, 1)
    is_all = len(axes) == x.rank and g.chance(0.5)
    spelt = None if is_all else [g.spelt(axis, x.rank) for axis in axes]
    operands, attributes = g.listed(13 if op == "ReduceSum" else 18, axes=spelt)
    shape = reduced_shape(x.shape, axes, keep)

    def reduce(ball, *_):
        return function(as_rows(ball, axes), x.dtype).reshape(shape)

    g.add(op, [x, *operands], reduce, keepdims=keep, **attributes)


@generates("CumSum", since=11)
def cumulative_sum(g, op):
    x = g.pick(NUMBERS, least=1)
    axis, exclusive, reverse = g.randrange(x.rank), g.randint(0, 1), g.randint(0, 1)

    def sums(x):
        x = x.flip(axis) if reverse else x
        if exclusive:
            x = torch.cat([torch.zeros_like(x.narrow(axis, 0, 1)), x], axis)
            x = x.narrow(axis, 0, x.shape[axis] - 1)
        return x.cumsum(axis).flip(axis) if reverse else x.cumsum(axis)

    operands = [x, g.literal(g.spelt(axis, x.rank))]
    g.add(op, operands, lambda x, _: linear(sums, x), exclusive=exclusive, reverse=reverse)


@generates("ArgMax", "ArgMin")
def index_of_extreme(g, op):
    x = g.pick(NUMBERS, least=1)
    axis, keep = g.randrange(x.rank), g.randint(0, 1)
    attributes = g.some(select_last_index=[0, 1]) if g.opset >= 12 else {}

    def function(x):
        rows = as_rows(x, [axis])
        if attributes.get("select_last_index"):
            index = (
                rows.shape[-1] - 1 - ranking(move(lambda x: x.flip(-1), rows), op == "ArgMax", 1)
            )
        else:
            index = ranking(rows, op == "ArgMax", 1)
        return Ball(index.double().reshape(reduced_shape(x.shape, [axis], keep)))

    g.add(op, [x], function, np.int64, axis=g.spelt(axis, x.rank), keepdims=keep, **attributes)


def selected(x, axis, largest, k, in_input_order=False):
    order = ranking(as_rows(x, [axis]), largest, k)
    order = (order.sort().values if in_input_order else order).movedim(-1, axis)
    return move(lambda x: x.gather(axis, order), x), Ball(order.double())


@generates("TopK", weight=3)
def top_k(g, op):
    x = g.pick(NUMBERS, least=1)
    axis = g.randrange(x.rank)
    k = g.one_of(g.length(x.shape[axis]), g.randint(1, x.shape[axis]))
    flags = g.some(largest=[0, 1], sorted=[0, 1]) if g.opset >= 11 else {}
    operands, attributes = ([g.literal([k])], flags) if g.opset >= 10 else ([], {"k": k})

    def function(x, *_):
        return selected(x, axis, flags.get("largest", 1), k, flags.get("sorted") == 0)

    g.add(
        op, [x, *operands], function, [x.dtype, np.int64], axis=g.spelt(axis, x.rank), **attributes
    )


@generates(GC + "Sort", weight=1.5)
def sort(g, op):
    x = g.pick(NUMBERS, least=1)
    axis, descending = g.randrange(x.rank), g.randint(0, 1)

    def function(x):
        return selected(x, axis, descending, x.shape[axis])

    g.add(op, [x], function, [x.dtype, np.int32], axis=axis, descending=descending)


@generates(GC + "ReduceMedian", weight=2)
def median(g, op):
    x = g.pick(NUMBERS, least=1)
    axes, keep = sorted(some_axes(g, x.rank)), g.randint(0, 1)
    shape = reduced_shape(x.shape, axes, keep)

    def function(x):
        rows = as_rows(x, axes)
        index = ranking(rows, False, (rows.shape[-1] + 1) // 2)[..., -1:]
        value = move(lambda x: x.gather(-1, index).reshape(shape), rows)
        return value, Ball(index.double().reshape(shape))

    g.add(op, [x], function, [x.dtype, np.int32], axes=axes, keepdims=keep)


@generates("Softmax", "LogSoftmax", weight=1.5)
def softmax(g, op):
    x = g.pick(FLOATS, least=1)
    add_softmax(g, op, x, g.randrange(x.rank))


def add_softmax(g, op, x, axis):
    axes = [axis] if g.opset >= 13 else list(range(axis, x.rank))

    def function(x):
        logs = log_softmax(x, axes)
        return logs if op == "LogSoftmax" else pointwise(torch.exp, logs)

    return g.add(op, [x], function, axis=g.spelt(axis, x.rank))


def reduced(losses, reduction, dtype):
    rows = losses.reshape(-1)
    return (
        losses if reduction == "none" else total(rows) if reduction == "sum" else mean(rows, dtype)
    )


def score_of(scores, labels, axis):
    index = labels.centre.long().unsqueeze(axis)
    return move(lambda x: x.gather(axis, index).squeeze(axis), scores)


def counted(labels, ignored):
    """1 for each label that takes part."""
    counts = Ball((labels.centre != (-1 if ignored is None else ignored)).double())
    if not counts.centre.any():
        raise Unfit("every label is ignored")
    return counts


@generates(GC + "IdentityLoss", GC + "L1", weight=0.5)
def plain_loss(g, op):
    x = g.pick(NUMBERS)
    reduction = g.one_of("none", "sum", "mean")
    attributes = {"lambda": whole_factor(g, x)} if op == GC + "L1" else {}

    def function(ball):
        losses = absolute(ball) * attributes["lambda"] if attributes else ball
        return reduced(require_no_wrapping(losses, x.dtype), reduction, x.dtype)

    g.add(op, [x], function, reduction=reduction.title(), **attributes)


@generates(GC + "Nll")
def graphcore_likelihood(g, op):
    x = g.pick(FLOATS, least=2)
    is_log, reduction = g.randint(0, 1), g.one_of("none", "sum", "mean")
    if not is_log:
        x = add_softmax(g, "Softmax", x, x.rank - 1) if g.chance(0.7) else g.positive(x)
    attributes = g.some(ignoreIndex=range(x.shape[-1]))

    def function(scores, labels):
        chosen, counts = (
            score_of(scores, labels, -1),
            counted(labels, attributes.get("ignoreIndex")),
        )
        if not is_log and (chosen.centre < 1e-3).any():
            raise Unfit("a small probability is clamped")
        losses = -(chosen if is_log else log(chosen)) * counts
        if reduction == "mean":
            return total(losses.reshape(-1)) / total(counts.reshape(-1))
        return reduced(losses, reduction, x.dtype)

    labels = g.indices(x.shape[:-1], x.shape[-1], g.one_of(np.int32, np.uint32), negative=False)
    g.add(
        op,
        [x, labels],
        function,
        reduction=reduction.title(),
        inputIsLogProbability=is_log,
        **attributes,
    )


@generates("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss", since=12)
def class_loss(g, op):
    x = g.pick(FLOATS, least=2)
    reduction, attributes = g.one_of("none", "sum", "mean"), g.some(ignore_index=range(x.shape[1]))
    labels = g.indices([x.shape[0], *x.shape[2:]], x.shape[1], negative=False)
    weights = g.positive(g.shaped([x.shape[1]], x.dtype)) if g.chance(0.4) else None
    has_softmax = op == "SoftmaxCrossEntropyLoss"

    def function(scores, labels, weights):
        scores = log_softmax(scores, [1]) if has_softmax else scores
        counts = counted(labels, attributes.get("ignore_index"))
        if weights:
            format = g.arithmetic.format(x.dtype)
            counts *= move(lambda x: x[labels.centre.long()], weights, steps_in=format)
        losses = -score_of(scores, labels, 1) * counts
        if reduction == "mean":
            return total(losses.reshape(-1)) / total(counts.reshape(-1)), scores
        return reduced(losses, reduction, x.dtype), scores

    types = [x.dtype] * (g.randint(1, 2) if has_softmax else 1)
    g.add(op, [x, labels, weights], function, types, reduction=reduction, **attributes)
