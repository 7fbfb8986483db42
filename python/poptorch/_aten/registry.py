"""The tables of ops.

A *lowering* takes a Call and the op's arguments, with Values for tensors, and returns the names of
its results. A *rewrite* takes the arguments as they are, and calls other ops of PyTorch's; it may
return NotImplemented. Both get every argument by position. An op with neither is decomposed as
PyTorch defines it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import torch
from torch._decomp import core_aten_decompositions, decomposition_table
from torch._ops import OpOverload

from poptorch._graph.emitter import Emitter, Value

Ints = Sequence[int]
Function = Callable[..., Any]
F = TypeVar("F", bound=Function)

_lowerings: dict[str, Function] = {}
_rewrites: dict[str, Function] = {}


@dataclass(frozen=True)
class Call:
    g: Emitter
    results: list[torch.Tensor]
    """Fake tensors, for their types."""
    update: Callable[[int, Value], None]
    """Writes to the argument at this position."""
    training: bool
    """If not, nodes that only shape the gradient can be left out."""

    @property
    def dtype(self) -> torch.dtype:
        return self.results[0].dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.results[0].shape)

    def cast(self, x: Value | float) -> str:
        """To the result's type."""
        return self.g.cast(x, self.dtype)


def _registrar(table: dict[str, Function], names: Sequence[str]) -> Callable[[F], F]:
    def register(function: F) -> F:
        table.update(dict.fromkeys(names, function))
        return function

    return register


def lowers(*names: str) -> Callable[[F], F]:
    """A name is one overload, such as "max.dim", or all that write to nothing, such as "add"."""
    return _registrar(_lowerings, names)


def rewrites(*names: str) -> Callable[[F], F]:
    return _registrar(_rewrites, names)


def short_name(func: OpOverload) -> str:
    return str(func).removeprefix("aten.").rpartition(".")[0]


def _look_up(table: dict[str, Function], func: OpOverload) -> Function | None:
    general = None if func._schema.is_mutable else table.get(short_name(func))
    return table.get(str(func).removeprefix("aten."), general)


def lowering_of(func: OpOverload) -> Function | None:
    return _look_up(_lowerings, func)


def rewrite_of(func: OpOverload) -> Function | None:
    return _look_up(_rewrites, func)


def is_composite(func: OpOverload) -> bool:
    return func.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd)


@cache
def _decompositions() -> dict[Any, Function]:
    return {**decomposition_table, **core_aten_decompositions()}


def decomposition_of(func: OpOverload) -> Function | None:
    if is_composite(func):
        return func.decompose
    # The decompositions end in PyTorch's primitives, each of which knows its ATen form.
    return getattr(func, "impl_aten", None) or _decompositions().get(func)


@cache
def functional_form(func: OpOverload) -> Function | None:
    """Of an in-place op, or one with `out=`. It takes the op's arguments, but for the outs."""
    name = short_name(func)
    if not func._schema.is_mutable:
        return None
    if name.startswith("__i"):
        name = "__" + name.removeprefix("__i")
    elif name.endswith("_"):
        name = "normal_functional" if name == "normal_" else name[:-1]
    elif not any(argument.is_out for argument in func._schema.arguments):
        return None
    packet: Any = getattr(torch.ops.aten, name, None)
    if packet is None:
        return None
    # Left to choose, PyTorch takes the first overload that fits, which may mean something else.
    overloads = [getattr(packet, overload) for overload in packet.overloads()]
    same = [f for f in overloads if not f._schema.is_mutable and _inputs(f) == _inputs(func)]
    positional = [argument for argument in func._schema.arguments if not argument.kwarg_only]

    def call(*args: Any, **kwargs: Any) -> Any:
        # The dispatcher drops default arguments, and turns some tensors into numbers.
        given = in_schema_order(func, args, kwargs)[: len(positional)]
        has_number_for_tensor = any(
            str(argument.type) == "Tensor" and not isinstance(value, torch.Tensor)
            for argument, value in zip(positional, given, strict=True)
        )
        return (same[0] if same and not has_number_for_tensor else packet)(*given, **kwargs)

    return call


def _inputs(func: OpOverload) -> list[tuple[str, bool]]:
    return [(str(each.type), each.kwarg_only) for each in func._schema.arguments if not each.is_out]


def in_schema_order(func: OpOverload, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    rest = func._schema.arguments[len(args) :]
    return [*args, *(kwargs.get(argument.name, argument.default_value) for argument in rest)]


def axis_of(dim: int, rank: int) -> int:
    return dim % max(rank, 1)


def per_axis(numbers: Ints | int, rank: int) -> list[int]:
    numbers = [numbers] if isinstance(numbers, int) else list(numbers)
    return numbers * rank if len(numbers) == 1 else numbers


def as_vector(g: Emitter, x: Value) -> Value:
    """PyTorch lets a scalar have an axis 0, and ONNX does not."""
    return x if x.rank else Value(g.reshape(x, [1]), x.dtype, (1,))
