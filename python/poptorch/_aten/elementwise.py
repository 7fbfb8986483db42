"""Arithmetic, comparisons and activations."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from poptorch._aten.registry import Call, lowers, rewrites
from poptorch._graph.emitter import Value
from poptorch.errors import Error

Number = Value | float

_UNARY = {
    "abs": "Abs", "cos": "Cos", "erf": "Erf", "exp": "Exp", "expm1": "gc.Expm1",
    "hardswish": "HardSwish", "log": "Log", "log1p": "gc.Log1p", "neg": "Neg",
    "reciprocal": "Reciprocal", "relu": "Relu", "sgn": "Sign", "sigmoid": "Sigmoid",
    "sign": "Sign", "silu": "gc.Swish", "sin": "Sin", "sqrt": "Sqrt", "tanh": "Tanh",
}  # fmt: skip
_ROUNDING = {"ceil": "Ceil", "floor": "Floor", "round.default": "Round"}
_BINARY = {
    "atan2": "gc.Atan2", "div": "Div", "fmod": "gc.Fmod", "mul": "Mul", "pow": "Pow",
    "remainder": "gc.Remainder",
}  # fmt: skip
_COMPARISONS = {
    "eq": "Equal", "ge": "GreaterOrEqual", "gt": "Greater", "le": "LessOrEqual", "lt": "Less",
}  # fmt: skip
_LOGIC = {"and": "And", "not": "Not", "or": "Or", "xor": "Xor"}
_OF_BOOLS = {"Add": "Or", "Max": "Or", "Min": "And", "Mul": "And"}


def _working_type(dtype: torch.dtype, *operands: Number) -> torch.dtype:
    """As in PyTorch, a scalar is not rounded to float16 before it is used."""

    def fits_half(x: Number) -> bool:
        if isinstance(x, Value):
            return x.dtype == torch.half or not x.dtype.is_floating_point
        with np.errstate(over="ignore"):
            return float(np.float16(x)) == x

    return torch.float32 if dtype == torch.half and not all(map(fits_half, operands)) else dtype


def _apply(op_type: str, c: Call, *operands: Number, **attributes: Any) -> str:
    dtype = _working_type(c.dtype, *operands)
    if dtype == torch.bool:
        op_type = _OF_BOOLS.get(op_type, op_type)
    result = c.g.op(op_type, *(c.g.cast(x, dtype) for x in operands), **attributes)
    return c.g.convert(result, dtype, c.dtype)


def _round(op_type: str, c: Call, x: Value) -> str:
    return c.g.op(op_type, x) if x.dtype.is_floating_point else x.name


def _compare(op_type: str, c: Call, a: Number, b: Number) -> str:
    def stand_in(x: Number) -> Any:
        if not isinstance(x, Value):
            return x
        return torch.empty([1] * min(x.rank, 1), dtype=x.dtype, device="meta")

    dtype = torch.result_type(stand_in(a), stand_in(b))
    return c.g.op(op_type, c.g.cast(a, dtype), c.g.cast(b, dtype))


def _logical(op_type: str, c: Call, *operands: Number) -> str:
    return c.g.op(op_type, *(c.g.cast(x, torch.bool) for x in operands))


def _bitwise(op_type: str, c: Call, *operands: Number) -> str:
    if c.dtype != torch.bool:
        raise Error(f"Bitwise ops are supported for torch.bool, and not for {c.dtype}")
    return _logical(op_type, c, *operands)


def _register(table: dict[str, str], lowering: Callable[..., str], prefix: str = "") -> None:
    for name, op_type in table.items():
        lowers(prefix + name)(lambda *args, op_type=op_type: lowering(op_type, *args))


_register(_UNARY | _BINARY, _apply)
_register(_ROUNDING, _round)
_register(_COMPARISONS, _compare)
_register(_LOGIC, _logical, "logical_")
_register(_LOGIC, _bitwise, "bitwise_")
lowers("ne")(lambda c, a, b: c.g.op("Not", _compare("Equal", c, a, b)))


def _add_scaled(op_type: str, c: Call, a: Number, b: Number, alpha: float) -> str:
    if alpha == 1:
        return _apply(op_type, c, a, b)
    dtype = torch.float32 if c.dtype == torch.half else c.dtype
    scaled = c.g.op("Mul", c.g.cast(b, dtype), c.g.cast(alpha, dtype))
    return _apply(op_type, c, a, Value(scaled, dtype, ()))


_register({"add": "Add", "sub": "Sub"}, _add_scaled)
lowers("rsub")(lambda c, a, b, alpha: _add_scaled("Sub", c, b, a, alpha))


@lowers("div.Tensor_mode", "div.Scalar_mode", "floor_divide")
def _divide(c: Call, a: Number, b: Number, mode: str | None = "floor") -> str:
    if mode is None or (mode == "trunc" and not c.dtype.is_floating_point):
        return _apply("Div", c, a, b)
    g = c.g
    dtype = torch.float32 if c.dtype == torch.half else c.dtype
    x, y = g.cast(a, dtype), g.cast(b, dtype)
    if mode == "trunc":
        return g.convert(_truncated(c, g.op("Div", x, y), dtype), dtype, c.dtype)
    if dtype.is_floating_point:
        # Without its remainder, x divides to a whole number but for rounding.
        whole = g.op("Round", g.op("Div", g.op("Sub", x, g.op("gc.Remainder", x, y)), y))
        exact = g.op("Where", g.op("Equal", y, g.cast(0, dtype)), g.op("Div", x, y), whole)
        return g.convert(exact, dtype, c.dtype)
    rounded_up = g.op("Not", g.op("Equal", g.op("gc.Remainder", x, y), g.op("gc.Fmod", x, y)))
    return g.op("Sub", g.op("Div", x, y), g.convert(rounded_up, torch.bool, dtype))


def _truncated(c: Call, x: str, dtype: torch.dtype) -> str:
    g = c.g
    return g.op("Where", g.op("Less", x, g.cast(0, dtype)), g.op("Ceil", x), g.op("Floor", x))


@lowers("trunc")
def _truncate(c: Call, x: Value) -> str:
    return _truncated(c, x.name, x.dtype) if x.dtype.is_floating_point else x.name


@lowers("isnan")
def _is_nan(c: Call, x: Value) -> str:
    return c.g.op("IsNaN", x) if x.dtype.is_floating_point else c.g.full(c.shape, 0, c.dtype)


@lowers("isinf")
def _is_infinite(c: Call, x: Value) -> str:
    return c.g.op("IsInf", x) if x.dtype.is_floating_point else c.g.full(c.shape, 0, c.dtype)


@lowers("where.self")
def _where(c: Call, condition: Value, a: Number, b: Number) -> str:
    return c.g.op("Where", c.g.cast(condition, torch.bool), c.cast(a), c.cast(b))


lowers("masked_fill")(lambda c, x, mask, value: _where(c, mask, value, x))


@lowers("clamp", "hardtanh")
def _clamp(c: Call, x: Value, low: Number | None, high: Number | None) -> str:
    """At a bound that is a number, x gets no gradient, as the first operand of Max and Min."""
    result = c.cast(x)
    for op_type, bound in (("Max", low), ("Min", high)):
        if isinstance(bound, Value):
            result = _extreme(op_type, c, Value(result, c.dtype, c.shape), bound)
        elif bound is not None:
            result = c.g.op(op_type, result, c.cast(bound))
    return result


def _extreme(op_type: str, c: Call, a: Value, b: Value) -> str:
    """Equal operands share the gradient."""
    g, result = c.g, _apply(op_type, c, a, b)
    if not (c.training and c.dtype.is_floating_point):
        return result
    halves = [g.op("gc.Scale", g.cast(x, torch.float32), scale=0.5) for x in (a, b)]
    mean = g.convert(g.op("Add", *halves), torch.float32, c.dtype)
    return g.op("Where", _compare("Equal", c, a, b), mean, result)


_register({"maximum": "Max", "minimum": "Min"}, _extreme)
lowers("clamp_min")(lambda c, x, low: _clamp(c, x, low, None))
lowers("clamp_max")(lambda c, x, high: _clamp(c, x, None, high))
lowers("gelu")(lambda c, x, form: c.g.op("Gelu", x, approximate=form))
lowers("hardsigmoid")(lambda c, x: c.g.op("HardSigmoid", x, alpha=1 / 6, beta=0.5))
lowers("leaky_relu")(lambda c, x, slope: c.g.op("LeakyRelu", x, alpha=float(slope)))
lowers("_prelu_kernel")(lambda c, x, slope: c.g.op("PRelu", x, slope))


@lowers("elu")
def _elu(c: Call, x: Value, alpha: float, scale: float, input_scale: float) -> str:
    # Scaling the input scales the positive side too, which gamma and alpha then undo.
    scaled = x.name if input_scale == 1 else _apply("Mul", c, x, input_scale)
    return c.g.op("Selu", scaled, alpha=float(alpha * input_scale), gamma=scale / input_scale)


@lowers("softplus")
def _softplus(c: Call, x: Value, beta: float, threshold: float) -> str:
    g = c.g
    scaled = x.name if beta == 1 else _apply("Mul", c, x, beta)
    soft = g.op("Softplus", scaled)
    if beta != 1:
        soft = _apply("Div", c, Value(soft, c.dtype, c.shape), beta)
    return g.op("Where", g.op("Greater", scaled, c.cast(threshold)), x, soft)


@rewrites("log_sigmoid_forward")
def _log_sigmoid(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """PyTorch's decomposition has kinks at 0, whose gradients do not cancel."""
    result = -torch.nn.functional.softplus(-x)
    return result, result


def _asinh(x: torch.Tensor) -> torch.Tensor:
    sign = torch.where(x < 0, -1.0, 1.0)
    size = x * sign
    return sign * torch.log1p(size + size * (size / (1 + torch.sqrt(1 + size * size))))


_FORMULAS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "acos": lambda x: torch.atan2(torch.sqrt((1 - x) * (1 + x)), x),
    "acosh": lambda x: torch.log(x + torch.sqrt(x - 1) * torch.sqrt(x + 1)),
    "asin": lambda x: torch.atan2(x, torch.sqrt((1 - x) * (1 + x))),
    "asinh": _asinh,
    "atan": lambda x: torch.atan2(x, torch.ones_like(x)),
    "atanh": lambda x: (torch.log1p(x) - torch.log1p(-x)) / 2,
    "cosh": lambda x: (torch.exp(x) + torch.exp(-x)) / 2,
    "erfc": lambda x: 1 - torch.erf(x),
    "exp2": lambda x: torch.pow(2.0, x),
    "log10": lambda x: torch.log(x) / math.log(10),
    "log2": lambda x: torch.log(x) / math.log(2),
    "rsqrt": lambda x: torch.reciprocal(torch.sqrt(x)),
    "sinh": lambda x: (torch.expm1(x) - torch.expm1(-x)) / 2,
    "tan": lambda x: torch.sin(x) / torch.cos(x),
}


def _in_float32(formula: Callable[[torch.Tensor], torch.Tensor]) -> Callable[..., torch.Tensor]:
    return lambda x: formula(x.float()).to(x.dtype if x.is_floating_point() else torch.float32)


for _name, _formula in _FORMULAS.items():
    rewrites(_name)(_in_float32(_formula))

rewrites("fmax")(lambda a, b: torch.where(a.isnan(), b, torch.where(b.isnan(), a, a.maximum(b))))
rewrites("fmin")(lambda a, b: torch.where(a.isnan(), b, torch.where(b.isnan(), a, a.minimum(b))))
rewrites("signbit")(lambda x: (x < 0) | (x.float().reciprocal() < 0))
rewrites("__lshift__", "bitwise_left_shift")(lambda x, bits: x * 2**bits)
rewrites("__rshift__", "bitwise_right_shift")(lambda x, bits: x // 2**bits)
