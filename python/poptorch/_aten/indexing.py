"""Gathers and scatters."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from poptorch._aten.registry import Call, as_vector, axis_of, lowers, rewrites
from poptorch._graph.emitter import Emitter, Value
from poptorch.errors import Error

_REDUCTIONS = {
    "add": "add",
    "sum": "add",
    "multiply": "mul",
    "prod": "mul",
    "amax": "max",
    "amin": "min",
}


@lowers("embedding")
def _embedding(c: Call, table: Value, indices: Value, padding: int, by_count: bool, _: bool) -> str:
    g = c.g
    if by_count:
        raise Error("scale_grad_by_freq=True is not supported")
    rows = g.op("Gather", table, indices)
    if padding < 0:
        return rows
    is_padding = g.op(
        "Equal", g.reshape(indices, (*indices.shape, 1)), g.cast(padding, indices.dtype)
    )
    return g.op("Where", is_padding, g.op("gc.Detach", rows), rows)


@lowers("index_select")
def _index_select(c: Call, x: Value, dim: int, indices: Value) -> str:
    g = c.g
    return g.reshape(g.op("Gather", as_vector(g, x), as_vector(g, indices), axis=dim), c.shape)


def _cropped(g: Emitter, x: Value, shape: Sequence[int], spared_axis: int | None = None) -> str:
    result = x.name
    for axis, size in enumerate(shape):
        if axis != spared_axis and size != x.shape[axis]:
            result = g.slice(result, axis, 0, size)
    return result


@lowers("gather")
def _gather(c: Call, x: Value, dim: int, indices: Value, _: bool) -> str:
    g = c.g
    x, indices = as_vector(g, x), as_vector(g, indices)
    source = _cropped(g, x, indices.shape, axis_of(dim, x.rank))
    return g.reshape(g.op("GatherElements", source, indices, axis=dim), c.shape)


@lowers("scatter")
def _scatter(
    c: Call, x: Value, dim: int, indices: Value, source: Value | float, how: str | None = None
) -> str:
    g = c.g
    x, indices = as_vector(g, x), as_vector(g, indices)
    if isinstance(source, Value):
        updates = _cropped(g, as_vector(g, source), indices.shape)
    else:
        updates = g.full(indices.shape, source, x.dtype)
    reduction = _REDUCTIONS[how] if how else None
    result = g.op("ScatterElements", x, indices, updates, axis=dim, reduction=reduction)
    return g.reshape(result, c.shape)


lowers("scatter_add")(lambda c, x, dim, at, source: _scatter(c, x, dim, at, source, "add"))
lowers("scatter_reduce")(lambda c, x, dim, at, source, how, _: _scatter(c, x, dim, at, source, how))


@rewrites("scatter_reduce")
def _scatter_reduce(
    x: torch.Tensor, dim: int, at: torch.Tensor, source: torch.Tensor, how: str, with_self: bool
) -> Any:
    """Leaves to the lowering only what ONNX has: no means, and x takes part."""
    if how == "mean":
        total = x.scatter_reduce(dim, at, source, "sum", include_self=with_self)
        count = torch.full_like(x, with_self).scatter_add(dim, at, torch.ones_like(source))
        mode = None if x.is_floating_point() else "floor"
        return total.div(count.clamp(min=1), rounding_mode=mode)
    if with_self:
        return NotImplemented
    limits = torch.finfo(x.dtype) if x.is_floating_point() else torch.iinfo(_narrow(x.dtype))
    low, high = (-np.inf, np.inf) if x.is_floating_point() else (limits.min, limits.max)
    neutral = {"sum": 0, "prod": 1, "amax": low, "amin": high}[how]
    return x.scatter(dim, at, neutral).scatter_reduce(dim, at, source, how)


def _narrow(dtype: torch.dtype) -> torch.dtype:
    return torch.int32 if dtype == torch.int64 else dtype


class _Subscripts:
    """NumPy's advanced indexing, as ONNX's: the indexed axes go first."""

    def __init__(self, g: Emitter, x: Value, subscripts: Sequence[Value | None]) -> None:
        given = {axis: each for axis, each in enumerate(subscripts) if each is not None}
        axes = list(given)
        others = [axis for axis in range(x.rank) if axis not in given]
        shape = np.broadcast_shapes(*(each.shape for each in given.values()))
        columns = [
            g.reshape(g.expand(g.cast(each, torch.int64), shape), (*shape, 1))
            for each in given.values()
        ]
        self.indices = g.op("Concat", *columns, axis=-1)
        self.order = axes + others
        # If the indexed axes are neighbours, PyTorch's result has the indices' axes in their place.
        before = axes[0] if axes[-1] - axes[0] + 1 == len(axes) else 0
        self.picked_shape = (*shape, *(x.shape[axis] for axis in others))
        places = list(range(len(self.picked_shape)))
        rest = places[len(shape) :]
        self.picked_order = rest[:before] + places[: len(shape)] + rest[before:]


@lowers("index", "_unsafe_index")
def _index(c: Call, x: Value, subscripts: Sequence[Value | None]) -> str:
    g = c.g
    given = [(axis, each) for axis, each in enumerate(subscripts) if each is not None]
    if len(given) == 1:
        return g.op("Gather", x, given[0][1], axis=given[0][0])
    at = _Subscripts(g, x, subscripts)
    return g.transpose(g.op("GatherND", g.transpose(x, at.order), at.indices), at.picked_order)


@lowers("index_put", "_unsafe_index_put")
def _index_put(
    c: Call, x: Value, subscripts: Sequence[Value | None], values: Value, adds: bool
) -> str:
    g = c.g
    at = _Subscripts(g, x, subscripts)
    shape = [at.picked_shape[axis] for axis in at.picked_order]
    kept = values.shape[max(values.rank - len(shape), 0) :]
    spread = g.expand(g.reshape(replace(values, name=c.cast(values)), kept), shape)
    updates = g.transpose(spread, np.argsort(at.picked_order).tolist())
    reduction = "add" if adds else None
    result = g.op("ScatterND", g.transpose(x, at.order), at.indices, updates, reduction=reduction)
    return g.transpose(result, np.argsort(at.order).tolist())


def _is_mask(subscript: torch.Tensor | None) -> bool:
    return subscript is not None and subscript.dtype in (torch.bool, torch.uint8)


def _without_masks(subscripts: Sequence[Any]) -> list[Any]:
    """This works for constant masks only: any other would fix a shape."""
    result: list[Any] = []
    for each in subscripts:
        result += each.nonzero().unbind(1) if _is_mask(each) else [each]
    return result


@rewrites("index")
def _index_by_mask(x: torch.Tensor, subscripts: Sequence[Any]) -> Any:
    if not any(map(_is_mask, subscripts)):
        return NotImplemented
    return torch.ops.aten.index(x, _without_masks(subscripts))


@rewrites("index_put")
def _put_by_mask(
    x: torch.Tensor, subscripts: Sequence[Any], values: torch.Tensor, adds: bool
) -> Any:
    if not any(map(_is_mask, subscripts)):
        return NotImplemented
    *leading, mask = subscripts
    if values.numel() != 1 or any(each is not None for each in leading):
        return torch.ops.aten.index_put(x, _without_masks(subscripts), values, adds)
    mask = mask.bool().reshape(*mask.shape, *[1] * (x.dim() - len(leading) - mask.dim()))
    value = values.reshape(()).to(x.dtype)
    return torch.where(mask, x + value if adds else value, x)


@rewrites("masked_scatter")
def _masked_scatter(x: torch.Tensor, mask: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
    x, mask = torch.broadcast_tensors(x, mask)
    ranks = (mask.flatten().cumsum(0) - 1).clamp(min=0)
    return torch.where(mask, source.flatten()[ranks].view(x.shape), x)
