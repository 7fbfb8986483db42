"""Reductions, scans and selections along axes."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from poptorch._aten.registry import Call, as_vector, axis_of, lowers, rewrites
from poptorch._graph.emitter import Value

Dims = Sequence[int] | int | None


def _axes(dims: Dims, rank: int) -> list[int]:
    """None, or an empty list, is all of them."""
    dims = [dims] if isinstance(dims, int) else dims or range(rank)
    return sorted(axis_of(dim, rank) for dim in dims) if rank else []


def _reduce(op_type: str, c: Call, x: Value, dims: Dims, dtype: torch.dtype | None = None) -> str:
    g, dtype = c.g, dtype or c.dtype
    working = torch.int32 if dtype == torch.bool else dtype
    x = as_vector(g, x)
    operand = g.convert(g.cast(x, dtype), dtype, working)
    axes = _axes(dims, x.rank)
    result = g.op(op_type, operand, g.ints(axes), keepdims=int(len(c.shape) == x.rank))
    return g.convert(result, working, c.dtype)


def _register(op_type: str, whole: Sequence[str], along: Sequence[str]) -> None:
    lowers(*whole)(lambda c, x, *_: _reduce(op_type, c, x, None))
    lowers(*along)(lambda c, x, dims, *_: _reduce(op_type, c, x, dims))


_register("ReduceSum", ["sum.default"], ["sum.dim_IntList"])
_register("ReduceMean", ["mean.default"], ["mean.dim"])
_register("ReduceProd", ["prod.default"], ["prod.dim_int"])
_register("ReduceMax", ["max.default"], ["amax"])
_register("ReduceMin", ["min.default"], ["amin"])
_register("ReduceLogSumExp", [], ["logsumexp"])
lowers("any")(lambda c, x, dims=None, *_: _reduce("ReduceMax", c, x, dims, torch.bool))
lowers("all")(lambda c, x, dims=None, *_: _reduce("ReduceMin", c, x, dims, torch.bool))


@rewrites("linalg_vector_norm")
def _norm(x: torch.Tensor, order: float, dims: Any, keep: bool, dtype: torch.dtype | None) -> Any:
    """Those that take a root need care, as their gradient at 0 is 0."""
    if order in (0, 1, math.inf, -math.inf):
        return NotImplemented
    if order == 2:
        return _root(x.float().square().sum(dims, keep)).to(dtype or x.dtype)
    is_zero, power_of_zero = x == 0, 0 if order > 0 else math.inf
    powers = x.float().abs().masked_fill(is_zero, 1) ** order
    total = powers.masked_fill(is_zero, power_of_zero).sum(dims, keep)
    vanishes = total == power_of_zero
    root = total.masked_fill(vanishes, 1) ** (1 / order)
    return root.masked_fill(vanishes, 0).to(dtype or x.dtype)


def _root(squares: torch.Tensor) -> torch.Tensor:
    """With a gradient of 0 at 0."""
    is_zero = squares <= 0
    return squares.masked_fill(is_zero, 1).sqrt().masked_fill(is_zero, 0)


@rewrites("_euclidean_dist")
def _distances(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return _root(a.square().sum(-1, True) + b.square().sum(-1).unsqueeze(-2) - 2 * (a @ b.mT))


rewrites("hypot")(lambda a, b: torch.stack(torch.broadcast_tensors(a, b)).norm(dim=0))
rewrites("_cdist_forward")(lambda a, b, p, _: (a.unsqueeze(-2) - b.unsqueeze(-3)).norm(p, -1))


@rewrites("var_mean.correction")
def _variance_and_mean(x: torch.Tensor, dims: Any, correction: float | None, keep: bool) -> Any:
    axes = _axes(dims, x.dim())
    mean = x.float().mean(axes, keepdim=True)
    freedom = math.prod(x.shape[axis] for axis in axes) - (1 if correction is None else correction)
    variance = (x.float() - mean).square().sum(axes, keep) / max(freedom, 0)
    return variance.to(x.dtype), mean.reshape(variance.shape).to(x.dtype)


@rewrites("std_mean.correction")
def _deviation_and_mean(x: torch.Tensor, *args: Any) -> Any:
    variance, mean = _variance_and_mean(x.float(), *args)
    return _root(variance).to(x.dtype), mean.to(x.dtype)


rewrites("var.correction")(lambda *args: _variance_and_mean(*args)[0])
rewrites("std.correction")(lambda *args: _deviation_and_mean(*args)[0])


@lowers("cumsum")
def _cumulative_sum(c: Call, x: Value, dim: int, *_: object) -> str:
    return c.g.op("CumSum", c.cast(x), c.g.ints(dim)) if x.rank else c.cast(x)


def _softmax(op_type: str, c: Call, x: Value, dim: int) -> str:
    result = c.g.op(op_type, c.cast(as_vector(c.g, x)), axis=dim)
    return result if x.rank else c.g.reshape(result, ())


lowers("_softmax")(lambda c, x, dim, _: _softmax("Softmax", c, x, dim))
lowers("_log_softmax")(lambda c, x, dim, _: _softmax("LogSoftmax", c, x, dim))


def _comparable(c: Call, x: Value, dim: int | None) -> tuple[Value, int]:
    """What the selections take: numbers, with an axis. Without `dim`, all are on one."""
    dtype = torch.int32 if x.dtype == torch.bool else x.dtype
    shape = x.shape if dim is not None and x.rank else (math.prod(x.shape),)
    name = c.g.convert(c.g.reshape(x, shape), x.dtype, dtype)
    return Value(name, dtype, shape), axis_of(dim or 0, len(shape))


def _selected(c: Call, x: Value, values: str, indices: str, index_type: torch.dtype) -> list[str]:
    g = c.g
    values, indices = (
        g.convert(values, x.dtype, c.dtype),
        g.convert(indices, index_type, torch.long),
    )
    return [g.reshape(values, c.shape), g.reshape(indices, c.shape)]


@lowers("topk")
def _top_k(c: Call, x: Value, k: int, dim: int, largest: bool, in_order: bool) -> list[str]:
    x, axis = _comparable(c, x, dim)
    attributes = {"axis": axis, "largest": int(largest), "sorted": int(in_order)}
    values, indices = c.g.node("TopK", [x, c.g.ints([k])], 2, **attributes)
    return _selected(c, x, values, indices, torch.int64)


@lowers("sort.default")
def _sort(c: Call, x: Value, dim: int, descending: bool) -> list[str]:
    x, axis = _comparable(c, x, dim)
    values, indices = c.g.node("gc.Sort", [x], 2, axis=axis, descending=int(descending))
    return _selected(c, x, values, indices, torch.int32)


lowers("sort.stable")(lambda c, x, stable, dim, descending: _sort(c, x, dim, descending))


@lowers("median")
def _median(c: Call, x: Value, dim: int | None = None, *_: object) -> list[str]:
    x, axis = _comparable(c, x, dim)
    values, indices = c.g.node("gc.ReduceMedian", [x], 2, axes=[axis])
    return _selected(c, x, values, indices, torch.int32)


@rewrites("kthvalue")
def _kth_value(x: torch.Tensor, k: int, dim: int, keep: bool) -> Any:
    smallest = x.topk(k, dim, largest=False)
    return tuple(
        part.narrow(dim, k - 1, 1) if keep else part.select(dim, k - 1) for part in smallest
    )


def _position(op_type: str, c: Call, x: Value, dim: int | None) -> str:
    x, axis = _comparable(c, x, dim)
    return c.g.reshape(c.g.op(op_type, x, axis=axis), c.shape)


def _extreme(op_type: str, c: Call, x: Value, dim: int) -> list[str]:
    """The value is fetched by its index, so that only one of equal extremes gets the gradient."""
    x, axis = _comparable(c, x, dim)
    indices = c.g.op(op_type, x, axis=axis)
    values = c.g.op("GatherElements", x, indices, axis=axis)
    return _selected(c, x, values, indices, torch.int64)


lowers("argmax")(lambda c, x, dim, _: _position("ArgMax", c, x, dim))
lowers("argmin")(lambda c, x, dim, _: _position("ArgMin", c, x, dim))
lowers("max.dim")(lambda c, x, dim, _: _extreme("ArgMax", c, x, dim))
lowers("min.dim")(lambda c, x, dim, _: _extreme("ArgMin", c, x, dim))
