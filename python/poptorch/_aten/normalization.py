"""Batch, layer and group norms."""

import math
from dataclasses import replace

import torch

from poptorch._aten.registry import Call, Ints, lowers
from poptorch._graph.emitter import Value


def _or_filled(c: Call, given: Value | None, shape: Ints, number: float) -> str:
    return given.name if given else c.g.full(shape, number, torch.float32)


@lowers("native_batch_norm", "_native_batch_norm_legit.default")
def _batch_norm(
    c: Call,
    x: Value,
    scale: Value | None,
    bias: Value | None,
    mean: Value | None,
    variance: Value | None,
    training: bool,
    momentum: float,
    epsilon: float,
) -> str:
    g, channels = c.g, [x.shape[1]]
    operands = [x.name, _or_filled(c, scale, channels, 1), _or_filled(c, bias, channels, 0)]
    operands.append(_or_filled(c, mean, channels, 0))
    if not training:
        return g.op("BatchNormalization", *operands, variance, epsilon=epsilon)
    # PyTorch's running variance is unbiased, and ONNX's is not. So it is converted there and back.
    count = math.prod(x.shape) // x.shape[1]
    biasing = max(count - 1, 1) / count
    if variance:
        operands.append(g.op("gc.Scale", g.cast(variance, torch.float32), scale=biasing))
    else:
        operands.append(g.full(channels, 1, torch.float32))
    attributes = {"epsilon": epsilon, "momentum": 1.0 - momentum, "training_mode": 1}
    y, next_mean, next_variance = g.node("BatchNormalization", operands, 3, **attributes)
    if mean and variance:
        unbiased = g.op("gc.Scale", next_variance, scale=1 / biasing)
        c.update(3, replace(mean, name=next_mean))
        c.update(4, replace(variance, name=g.convert(unbiased, torch.float32, variance.dtype)))
    return y


@lowers("native_layer_norm")
def _layer_norm(
    c: Call, x: Value, shape: Ints, scale: Value | None, bias: Value | None, epsilon: float
) -> str:
    factor = _or_filled(c, scale, shape, 1)
    return c.g.op("LayerNormalization", x, factor, bias, axis=-len(shape), epsilon=epsilon)


@lowers("native_group_norm")
def _group_norm(
    c: Call,
    x: Value,
    scale: Value | None,
    bias: Value | None,
    batch: int,
    channels: int,
    field: int,
    groups: int,
    epsilon: float,
) -> str:
    affine = _or_filled(c, scale, [channels], 1), _or_filled(c, bias, [channels], 0)
    return c.g.op("GroupNormalization", x, *affine, num_groups=groups, epsilon=epsilon)
