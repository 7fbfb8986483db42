"""Ops that rearrange elements into a new tensor."""

from collections.abc import Sequence

import torch

from poptorch._aten.registry import Call, axis_of, lowers, rewrites
from poptorch._graph.emitter import Value

lowers("_unsafe_view")(lambda c, x, _: c.g.reshape(x, c.shape))
lowers("tril")(lambda c, x, k: c.g.op("Trilu", x, c.g.ints(k), upper=0))
lowers("triu")(lambda c, x, k: c.g.op("Trilu", x, c.g.ints(k), upper=1))


@lowers("cat")
def _concatenate(c: Call, parts: Sequence[Value], dim: int) -> str:
    # PyTorch lets an empty vector join tensors of any rank.
    kept = [c.cast(part) for part in parts if part.rank == len(c.shape)]
    return c.g.op("Concat", *kept, axis=dim)


@lowers("flip")
def _flip(c: Call, x: Value, dims: Sequence[int]) -> str:
    axes = [axis_of(dim, x.rank) for dim in dims]
    return c.g.op("gc.Reverse", x, dimensions=axes) if axes and x.rank else x.name


@lowers("repeat")
def _repeat(c: Call, x: Value, repeats: Sequence[int]) -> str:
    shape = (1,) * (len(repeats) - x.rank) + x.shape
    return c.g.op("Tile", c.g.reshape(x, shape), c.g.ints(repeats))


@rewrites("roll")
def _roll(x: torch.Tensor, shifts: Sequence[int], dims: Sequence[int]) -> torch.Tensor:
    if not dims:
        return _roll(x.flatten(), shifts, [0]).reshape(x.shape)
    for shift, dim in zip(shifts, dims, strict=True):
        cut = -shift % max(x.shape[dim], 1)
        x = torch.cat([x.narrow(dim, cut, x.shape[dim] - cut), x.narrow(dim, 0, cut)], dim)
    return x


def _pad(c: Call, x: Value, pads: Sequence[int], mode: str, value: str | None = None) -> str:
    """PyTorch lists pairs, from the last axis back."""
    pairs = [*pads, *[0] * (2 * x.rank - len(pads))]
    return c.g.op("Pad", x, c.g.ints(pairs[-2::-2] + pairs[::-2]), value, mode=mode)


lowers("constant_pad_nd")(lambda c, x, pads, value: _pad(c, x, pads, "constant", c.cast(value)))
for _rank in (1, 2, 3):
    lowers(f"reflection_pad{_rank}d")(lambda c, x, pads: _pad(c, x, pads, "reflect"))
    lowers(f"replication_pad{_rank}d")(lambda c, x, pads: _pad(c, x, pads, "edge"))
