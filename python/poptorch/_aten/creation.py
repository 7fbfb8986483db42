"""Ops that make, copy and convert tensors."""

from typing import Any

import torch

from poptorch._aten.registry import Call, lowers, rewrites
from poptorch._graph.emitter import Value
from poptorch._graph.types import onnx_type


def _filled_with(number: float, *names: str) -> None:
    lowers(*names)(lambda c, *_: c.g.full(c.shape, number, c.dtype))


_filled_with(0, "zeros", "zeros_like", "new_zeros", "zero", "empty_permuted")
_filled_with(0, "empty", "empty_like", "new_empty", "empty_strided", "new_empty_strided")
_filled_with(1, "ones", "ones_like", "new_ones")


@lowers("full", "full_like", "fill", "copy")
def _spread(c: Call, like: object, value: Value | float, *_: object) -> str:
    shape = value.shape if isinstance(value, Value) else ()
    return c.g.expand(Value(c.cast(value), c.dtype, shape), c.shape)


@lowers("new_full")
def _new_full(c: Call, like: Value, size: object, number: float, *_: object) -> str:
    return c.g.full(c.shape, number, c.dtype)


@lowers("scalar_tensor", "_to_copy", "clone")
def _convert(c: Call, x: Value | float, *_: object) -> str:
    return c.cast(x)


@rewrites("prims.convert_element_type")
def _convert_primitive(x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return x.to(dtype, copy=True)


@lowers("arange.start_step")
def _arange(c: Call, start: float, end: float, step: float, *_: object) -> str:
    g = c.g
    steps = g.op("Range", g.ints(0), g.ints(c.shape[0]), g.ints(1))
    wide = torch.float32 if c.dtype.is_floating_point else torch.int64
    values = g.convert(steps, torch.int64, wide)
    if (start, step) != (0, 1):
        values = g.op("Add", g.op("Mul", values, g.cast(step, wide)), g.cast(start, wide))
    return g.convert(values, wide, c.dtype)


lowers("arange.default")(lambda c, end, *_: _arange(c, 0, end, 1))
lowers("arange.start")(lambda c, start, end, *_: _arange(c, start, end, 1))


def _uniform(c: Call, low: float, high: float, dtype: torch.dtype) -> str:
    bounds = {"low": float(low), "high": float(high)}
    return c.g.op("RandomUniform", shape=c.shape, dtype=onnx_type(dtype), **bounds)


def _normal(c: Call, mean: float, deviation: float) -> str:
    moments = {"mean": float(mean), "scale": float(deviation)}
    return c.g.op("RandomNormal", shape=c.shape, dtype=onnx_type(c.dtype), **moments)


lowers("rand", "rand_like")(lambda c, *_: _uniform(c, 0, 1, c.dtype))
lowers("uniform")(lambda c, x, low, high, *_: _uniform(c, low, high, c.dtype))
lowers("randn", "randn_like")(lambda c, *_: _normal(c, 0, 1))
lowers("normal_functional")(lambda c, x, mean, deviation, *_: _normal(c, mean, deviation))


@lowers("bernoulli.p", "bernoulli.Tensor")
def _bernoulli(c: Call, like: Value, chance: Value | float, *_: object) -> str:
    g = c.g
    drawn = g.op("Less", _uniform(c, 0, 1, torch.float32), g.cast(chance, torch.float32))
    return g.convert(drawn, torch.bool, c.dtype)


lowers("bernoulli.default")(lambda c, x, *_: _bernoulli(c, x, x))


@lowers("randint.low", "randint_like.low_dtype")
def _random_integers(c: Call, *args: Any) -> str:
    g = c.g
    low, high = [arg for arg in args if isinstance(arg, int)][:2]
    drawn = g.convert(_uniform(c, 0, high - low, torch.float32), torch.float32, torch.int64)
    # Rounding may carry the largest draws up to the limit.
    drawn = g.op("Add", g.op("Min", drawn, g.ints(high - low - 1)), g.ints(low))
    return g.convert(drawn, torch.int64, c.dtype)


rewrites("random.from")(lambda x, low, high, _: torch.randint_like(x, low, high))
lowers("randint.default", "randint_like.default", "random.to")(
    lambda c, *args: _random_integers(c, 0, *args)
)


@rewrites("randperm.default")
def _permutation(count: int, dtype: torch.dtype | None, *_: object) -> torch.Tensor:
    return torch.rand(count).argsort().to(dtype if isinstance(dtype, torch.dtype) else torch.int64)


# Checks that PyTorch would make of values. The device checks the indices that it uses.
rewrites("_assert_async", "_assert_tensor_metadata", "_assert_scalar")(lambda *_: None)
