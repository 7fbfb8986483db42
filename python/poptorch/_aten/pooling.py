"""Pools of fixed and of adaptive windows."""

import math
from typing import Any

import torch

from poptorch._aten.registry import Call, Ints, lowers, per_axis, rewrites
from poptorch._graph.emitter import Value
from poptorch.errors import Error


def _batched(c: Call, x: Value, rank: int) -> str:
    return c.g.reshape(x, (1, *x.shape) if x.rank == rank + 1 else x.shape)


def _window(rank: int, kernel: Ints, strides: Ints, pads: Ints, ceil: bool) -> dict[str, Any]:
    return {
        "kernel_shape": per_axis(kernel, rank),
        "strides": per_axis(strides or kernel, rank),
        "pads": per_axis(pads, rank) * 2,
        "ceil_mode": int(ceil),
    }


def _max_pool(
    rank: int, c: Call, x: Value, kernel: Ints, strides: Ints, pads: Ints, gaps: Ints, ceil: bool
) -> list[str]:
    g, batch = c.g, _batched(c, x, rank)
    window = _window(rank, kernel, strides, pads, ceil) | {"dilations": per_axis(gaps, rank)}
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
