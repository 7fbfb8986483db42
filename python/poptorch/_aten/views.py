"""Each view op as a lens: how to read it from its parent, and how to write it back."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch._ops import OpOverload
from torch.utils._python_dispatch import _disable_current_modes

from poptorch._aten.registry import axis_of, rewrites, short_name
from poptorch._graph.aliases import Lens
from poptorch._graph.emitter import Emitter, Value

Shape = tuple[int, ...]
OnHost = Callable[[torch.Tensor], torch.Tensor]

_RESHAPES = ("view", "_reshape_alias", "squeeze", "unsqueeze", "alias", "detach")


def lens_of(
    func: OpOverload, g: Emitter, before: Shape, after: Shape, args: Sequence[Any], on_host: OnHost
) -> Lens:
    name, rank = short_name(func), len(before)
    if name in _RESHAPES or (not rank and name != "expand"):
        return Lens(lambda x: g.reshape(x, after), lambda _, new: g.reshape(new, before))
    if name == "permute":
        return _permuted(g, [axis_of(dim, rank) for dim in args[0]])
    if name in ("t", "transpose"):
        a, b = (axis_of(dim, rank) for dim in args or (0, -1))
        return _permuted(g, [{a: b, b: a}.get(axis, axis) for axis in range(rank)])
    if name in ("slice", "select"):
        axis = axis_of(args[0], rank)
        everything = range(before[axis])
        if name == "slice":
            return _sliced(g, axis, everything[slice(*args[1:])], after, on_host)
        return _sliced(g, axis, everything[args[1] :][:1], after, on_host)
    by_position = _by_position(g, on_host)
    if name == "expand":
        return Lens(lambda x: g.expand(x, after), by_position.put)
    return by_position


def _permuted(g: Emitter, order: list[int]) -> Lens:
    inverse = np.argsort(order).tolist()
    return Lens(lambda x: g.transpose(x, order), lambda _, new: g.transpose(new, inverse))


def _sliced(g: Emitter, axis: int, kept: range, after: Shape, on_host: OnHost) -> Lens:
    start, stop = kept.start, max(kept.start, kept.stop)

    def get(x: Value) -> str:
        is_whole = len(kept) == x.shape[axis]
        part = x.name if is_whole else g.slice(x, axis, start, stop, kept.step)
        return part if len(after) == x.rank else g.reshape(part, after)

    def put(x: Value, new: Value) -> str:
        length = x.shape[axis]
        parts = [g.reshape(new, (*x.shape[:axis], len(kept), *x.shape[axis + 1 :]))]
        if start > 0:
            parts.insert(0, g.slice(x, axis, 0, start))
        if stop < length:
            parts.append(g.slice(x, axis, stop, length))
        return g.op("Concat", *parts, axis=axis)

    return Lens(get, put if kept.step == 1 else _by_position(g, on_host).put)


def _by_position(g: Emitter, on_host: OnHost) -> Lens:
    """Any other view: applied to the positions of its parent's elements, it says which it shows."""

    def positions(shape: Shape) -> Any:
        with _disable_current_modes():
            return on_host(torch.arange(math.prod(shape)).view(shape)).numpy()

    def get(x: Value) -> str:
        return g.op("Gather", g.reshape(x, [-1]), g.ints(positions(x.shape)))

    def put(x: Value, new: Value) -> str:
        places = g.ints(positions(x.shape).reshape(-1))
        changed = g.op("ScatterElements", g.reshape(x, [-1]), places, g.reshape(new, [-1]))
        return g.reshape(changed, x.shape)

    return Lens(get, put)


def strided_view(storage_strides: Shape, view: torch.Tensor) -> OnHost:
    """`as_strided` counts in the memory that PyTorch would have given the storage."""
    layout = tuple(view.shape), view.stride(), view.storage_offset()

    def on_host(tensor: torch.Tensor) -> torch.Tensor:
        if tensor.stride() != storage_strides:
            tensor = tensor.new_empty_strided(tensor.shape, storage_strides).copy_(tensor)
        return tensor.as_strided(*layout)

    return on_host


@rewrites("split_with_sizes")
def _split_with_sizes(x: torch.Tensor, sizes: list[int], dim: int) -> Any:
    if sum(sizes) != x.shape[dim]:
        raise RuntimeError(f"The sizes {sizes} must add up to {x.shape[dim]}")
    return [x.narrow(dim, sum(sizes[:index]), size) for index, size in enumerate(sizes)]


@rewrites("split.Tensor")
def _split(x: torch.Tensor, size: int, dim: int) -> Any:
    length = x.shape[dim]
    starts = range(0, max(length, 1), size)
    return [x.narrow(dim, start, min(size, length - start)) for start in starts]


@rewrites("unsafe_split")
def _split_into_copies(x: torch.Tensor, size: int, dim: int) -> Any:
    """Recurrent cells change the parts in place, and never look at the whole again."""
    return [part.clone() for part in _split(x, size, dim)]


@rewrites("unbind")
def _unbind(x: torch.Tensor, dim: int) -> Any:
    return [x.select(dim, index) for index in range(x.shape[dim])]
