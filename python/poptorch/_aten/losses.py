"""Losses."""

import torch

from poptorch._aten.registry import Call, lowers
from poptorch._graph.emitter import Value

_REDUCTIONS = ("none", "mean", "sum")


@lowers("nll_loss_forward", "nll_loss2d_forward")
def _negative_log_likelihood(
    c: Call, x: Value, labels: Value, weights: Value | None, reduction: int, ignored: int
) -> str:
    g = c.g
    operands = (
        [x.name, labels.name] if x.rank > 1 else [g.reshape(x, [1, -1]), g.reshape(labels, [1])]
    )
    attributes = {"reduction": _REDUCTIONS[reduction], "ignore_index": ignored}
    return g.reshape(g.op("NegativeLogLikelihoodLoss", *operands, weights, **attributes), c.shape)


@lowers("binary_cross_entropy")
def _binary_cross_entropy(
    c: Call, x: Value, target: Value, weights: Value | None, reduction: int
) -> str:
    """The logarithms' own slopes are infinite at 0 and 1, so PyTorch's bounded one is attached."""
    g = c.g

    def wide(value: Value | float) -> str:
        return g.cast(value, torch.float32)

    live, t = wide(x), g.reshape(wide(target), x.shape)
    p = g.op("gc.Detach", live) if c.training else live
    log_p = g.op("Max", g.op("Log", p), wide(-100))
    log_q = g.op("Max", g.op("gc.Log1p", g.op("Neg", p)), wide(-100))
    loss = g.op("Sub", g.op("Mul", g.op("Sub", t, wide(1)), log_q), g.op("Mul", t, log_p))
    if c.training:
        spread = g.op("Mul", p, g.op("Sub", wide(1), p))
        least = torch.finfo(torch.half).tiny if x.dtype == torch.half else 1e-12
        slope = g.op("Div", g.op("Sub", p, g.op("gc.Detach", t)), g.op("Max", spread, wide(least)))
        if x.dtype == torch.half:
            # Loss scaling would make it infinite, and a saturated sigmoid's slope of 0 then NaN.
            slope = g.op("Where", g.op("Equal", spread, wide(0)), wide(0), slope)
        loss = g.op("Add", loss, g.op("Mul", slope, g.op("Sub", live, p)))
    if weights:
        loss = g.op("Mul", loss, wide(weights))
    if _REDUCTIONS[reduction] != "none" and x.rank:
        loss = g.op("Reduce" + _REDUCTIONS[reduction].title(), loss, keepdims=0)
    return g.convert(loss, torch.float32, c.dtype)
