"""Matrix products, convolutions, pooling, normalization, resizing and losses."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from poptorch._aten.registry import Call, lowers, rewrites
from poptorch._capture.emitter import Value
from poptorch.errors import Error

Ints = Sequence[int]

_REDUCTIONS = ("none", "mean", "sum")


def _check_products(c: Call, *operands: Value | None) -> None:
    types = {operand.dtype for operand in operands if operand}
    if len(types) > 1:
        names = " and ".join(sorted(map(str, types)))
        raise Error(f"The operands must have one type, not {names}. Convert the model or its input")


@lowers("mm", "bmm", "mv", "dot")
def _matmul(c: Call, a: Value, b: Value) -> str:
    _check_products(c, a, b)
    return c.g.op("MatMul", a, b)


@lowers("addmm")
def _add_matmul(c: Call, bias: Value, a: Value, b: Value, beta: float, alpha: float) -> str:
    _check_products(c, bias, a, b)
    return c.g.op("Gemm", a, b, bias if beta else None, alpha=float(alpha), beta=float(beta))


def _per_axis(numbers: Ints | int, rank: int) -> list[int]:
    numbers = [numbers] if isinstance(numbers, int) else list(numbers)
    return numbers * rank if len(numbers) == 1 else numbers


@lowers("convolution", "_convolution")
def _convolution(
    c: Call,
    x: Value,
    weights: Value,
    bias: Value | None,
    strides: Ints,
    pads: Ints,
    dilations: Ints,
    transposed: bool,
    output_pads: Ints,
    groups: int,
    *_: object,
) -> str:
    _check_products(c, x, weights, bias)
    rank = x.rank - 2
    return c.g.op(
        "ConvTranspose" if transposed else "Conv",
        x,
        weights,
        bias,
        strides=_per_axis(strides, rank),
        pads=_per_axis(pads, rank) * 2,
        dilations=_per_axis(dilations, rank),
        output_padding=_per_axis(output_pads, rank) if transposed else None,
        group=groups,
    )


def _batched(c: Call, x: Value, rank: int) -> str:
    return c.g.reshape(x, (1, *x.shape) if x.rank == rank + 1 else x.shape)


def _window(rank: int, kernel: Ints, strides: Ints, pads: Ints, ceil: bool) -> dict[str, Any]:
    return {
        "kernel_shape": _per_axis(kernel, rank),
        "strides": _per_axis(strides or kernel, rank),
        "pads": _per_axis(pads, rank) * 2,
        "ceil_mode": int(ceil),
    }


def _max_pool(
    rank: int, c: Call, x: Value, kernel: Ints, strides: Ints, pads: Ints, gaps: Ints, ceil: bool
) -> list[str]:
    g, batch = c.g, _batched(c, x, rank)
    window = _window(rank, kernel, strides, pads, ceil) | {"dilations": _per_axis(gaps, rank)}
    values = g.op("MaxPool", batch, **window)
    # A node of its own, which is dropped unless the indices are used. PyTorch's are per plane.
    offsets = g.node("MaxPool", [batch], 2, **window)[1]
    indices = g.op("Mod", offsets, g.ints(math.prod(x.shape[-rank:])))
    return [g.reshape(values, c.shape), g.reshape(indices, c.shape)]


def _average_pool(
    rank: int,
    c: Call,
    x: Value,
    kernel: Ints,
    strides: Ints,
    pads: Ints,
    ceil: bool,
    counts_pads: bool,
    divisor: int | None,
) -> str:
    g, window = c.g, _window(rank, kernel, strides, pads, ceil)
    if divisor and ceil:
        raise Error("divisor_override together with ceil_mode is not supported")
    counts_pads = counts_pads or bool(divisor)
    result = g.op("AveragePool", _batched(c, x, rank), count_include_pad=int(counts_pads), **window)
    if divisor:
        result = g.op("gc.Scale", result, scale=math.prod(window["kernel_shape"]) / divisor)
    return g.reshape(result, c.shape)


def _adaptive_average_pool(x: torch.Tensor, sizes: Ints) -> torch.Tensor:
    """One axis after another: windows of equal length are a reshape, and the others slices."""
    for axis, size in enumerate(sizes, x.dim() - len(sizes)):
        length = x.shape[axis]
        if length % size == 0:
            x = x.unflatten(axis, (size, length // size)).mean(axis + 1)
            continue
        x = torch.stack([x.narrow(axis, *w).mean(axis) for w in _windows(length, size)], axis)
    return x


def _adaptive_max_pool(x: torch.Tensor, sizes: Ints) -> tuple[torch.Tensor, torch.Tensor]:
    """From the last axis back, so that the first of equal maxima wins."""
    field = x.shape[-len(sizes) :]
    indices = torch.arange(math.prod(field)).view(field).expand(x.shape)
    for axis in range(-1, -len(sizes) - 1, -1):
        windows = _windows(x.shape[axis], sizes[axis])
        best = torch.cat([x.narrow(axis, *w).argmax(axis, True) + w[0] for w in windows], axis)
        x, indices = x.gather(axis, best), indices.gather(axis, best)
    return x, indices


def _windows(length: int, count: int) -> list[tuple[int, int]]:
    """The start and the length of each window of an adaptive pool."""
    starts = [i * length // count for i in range(count)]
    return [(start, -(-(i + 1) * length // count) - start) for i, start in enumerate(starts)]


for _rank in (2, 3):
    lowers(f"max_pool{_rank}d_with_indices")(lambda *args, rank=_rank: _max_pool(rank, *args))
    lowers(f"avg_pool{_rank}d")(lambda *args, rank=_rank: _average_pool(rank, *args))
    rewrites(f"_adaptive_avg_pool{_rank}d")(_adaptive_average_pool)
    rewrites(f"adaptive_max_pool{_rank}d")(_adaptive_max_pool)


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


def _resize(c: Call, x: Value, scales: Sequence[float | None], **attributes: Any) -> str:
    """Positions follow the scales if PyTorch was given any, and otherwise the sizes."""
    g = c.g
    if all(scales) and attributes["coordinate_transformation_mode"] != "align_corners":
        factors = torch.tensor([1, 1, *scales], dtype=torch.float32).numpy()
        if tuple(int(n * float(f)) for n, f in zip(x.shape, factors, strict=True)) == c.shape:
            return g.op("Resize", x, None, g.constant(factors, torch.float32), **attributes)
    return g.op("Resize", x, None, None, g.ints(c.shape), **attributes)


def _nearest(c: Call, x: Value, scales: Sequence[float | None], positions: str, tie: str) -> str:
    modes = {"coordinate_transformation_mode": positions, "nearest_mode": tie}
    return _resize(c, x, scales, mode="nearest", **modes)


def _interpolated(mode: str, c: Call, x: Value, size: Ints, corners: bool, *scales: float) -> str:
    positions = "align_corners" if corners else "half_pixel"
    return _resize(c, x, scales, mode=mode, coordinate_transformation_mode=positions)


lowers(*(f"upsample_nearest{rank}d.default" for rank in (1, 2, 3)))(
    lambda c, x, _, *scales: _nearest(c, x, scales, "asymmetric", "floor")
)
lowers(*(f"_upsample_nearest_exact{rank}d.default" for rank in (1, 2, 3)))(
    lambda c, x, _, *scales: _nearest(c, x, scales, "half_pixel", "round_prefer_ceil")
)
lowers(*(f"upsample_{name}.default" for name in ("linear1d", "bilinear2d", "trilinear3d")))(
    lambda *args: _interpolated("linear", *args)
)
lowers("upsample_bicubic2d.default")(lambda *args: _interpolated("cubic", *args))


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
