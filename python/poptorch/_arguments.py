"""The arguments of one call, split into the tensors that vary and all that is compiled in."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import keystr, tree_flatten_with_path, tree_unflatten

from poptorch._location import user_line
from poptorch._objects import USE_CONTAINERS, contents, is_only_contents
from poptorch.errors import Error
from poptorch.options import Options

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class Arguments:
    def __init__(
        self, model: torch.nn.Module, options: Options, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> None:
        self._options = options
        self._signature = inspect.signature(model.forward)
        try:
            bound = self._signature.bind_partial(*args, **kwargs)
        except TypeError as error:
            raise Error(f"The arguments do not fit forward{self._signature}: {error}") from None
        for name, parameter in self._signature.parameters.items():
            is_mandatory = parameter.default is parameter.empty and parameter.kind not in _VARIADIC
            if is_mandatory and name not in bound.arguments:
                raise Error(f"Mandatory parameter {name} missing")
        self._given = set(bound.arguments)
        bound.apply_defaults()
        self._trees = {}
        for name, value in bound.arguments.items():
            if type(value) is dict and self._signature.parameters[name].kind in _VARIADIC:
                value = dict(sorted(value.items()))
            leaves, structure = tree_flatten_with_path(value)
            named = [(name + keystr(path), _own(leaf)) for path, leaf in leaves]
            self._trees[name] = named, structure
        self._contents = {
            path: _snapshot(path, leaf)
            for leaves, _ in self._trees.values()
            for path, leaf in leaves
        }
        self.tensors: list[tuple[str, torch.Tensor]] = [
            (name, leaf)
            for leaves, _ in self._trees.values()
            for name, leaf in leaves
            if isinstance(leaf, torch.Tensor)
        ]
        for name, tensor in self.tensors:
            if tensor.requires_grad:
                raise Error(
                    "An input tensor to an IPU model can not have requires_grad set to True, but "
                    f"{name} has. Use {name}.detach()"
                )
            if tensor.device.type != "cpu" or tensor.layout != torch.strided:
                raise Error(f"The input {name} must be a dense tensor on the CPU")

    def micro_batch_shape(self, tensor: torch.Tensor) -> tuple[int, ...]:
        options, shape = self._options, tuple(tensor.shape)
        count = options._micro_batches
        if count == 1:
            return shape
        if not shape or shape[0] % count:
            raise Error(
                f"Invalid batch dimension: In the input {tensor.shape}, the batch dimension "
                f"({shape[0] if shape else 1}) must be a multiple of "
                f"Options.deviceIterations({options.device_iterations}) * "
                f"Options.replicationFactor({options.replication_factor}) * "
                f"Options.Training.gradientAccumulation({options.Training.gradient_accumulation})"
                f" = {count}, as it is divided into that many micro-batches"
            )
        return shape[0] // count, *shape[1:]

    def with_tensors(self, tensors: Sequence[torch.Tensor]) -> tuple[Sequence[Any], dict[str, Any]]:
        """The same call, with other tensors."""
        others = iter(tensors)
        bound = self._signature.bind_partial()
        for name, (leaves, structure) in self._trees.items():
            values = [next(others) if isinstance(x, torch.Tensor) else x for _, x in leaves]
            if name in self._given or any(isinstance(x, torch.Tensor) for x in values):
                bound.arguments[name] = tree_unflatten(values, structure)
        return bound.args, bound.kwargs

    def check_same_form(self, compiled: "Arguments") -> None:
        for name, (leaves, structure) in self._trees.items():
            expected = compiled._trees[name][1]
            if structure != expected:
                shapes = [tree_unflatten(["_"] * s.num_leaves, s) for s in (expected, structure)]
                raise _mismatch("Type", name, *shapes)
            for path, _ in leaves:
                before, now = compiled._contents[path], self._contents[path]
                for inner in filter(before.__contains__, now):
                    _check_leaf(inner, before[inner], now[inner])
                if before.keys() != now.keys():
                    raise _mismatch("Value", path, list(before)[1:], list(now)[1:])


def _own(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray) else value


def _snapshot(name: str, leaf: Any) -> dict[str, Any]:
    """What it holds now, as the caller may change it and pass it again."""
    held = {path: _own(value) for path, value in contents(name, leaf)}
    for path, value in held.items():
        if value is not leaf and isinstance(value, torch.Tensor):
            raise Error(
                f"The tensor {path} at {user_line()} cannot be an input, as it is inside a "
                f"{type(leaf).__name__}. {USE_CONTAINERS}"
            )
    return held


def _check_leaf(name: str, expected: Any, actual: Any) -> None:
    if isinstance(expected, torch.Tensor) and isinstance(actual, torch.Tensor):
        if actual.dtype != expected.dtype:
            raise _mismatch("Data type", name, expected.dtype, actual.dtype)
        if actual.shape != expected.shape:
            raise _mismatch("Shape", name, expected.shape, actual.shape)
    elif type(actual) is not type(expected):
        raise _mismatch("Type", name, type(expected), type(actual))
    elif actual is not expected and not is_only_contents(actual) and not _equal(actual, expected):
        raise _mismatch("Value", name, expected, actual)


def _equal(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray):
        return a.dtype == b.dtype and np.array_equal(a, b, equal_nan=a.dtype.kind in "fc")
    return np.array_equal(a, b)


def _mismatch(what: str, name: str, expected: object, actual: object) -> Error:
    return Error(
        f"{what} mismatch for {name}: expected {expected} but got {actual}. A model is compiled "
        "for the arguments of its first call: call destroy() to compile it for others"
    )
