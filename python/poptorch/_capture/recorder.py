"""The dispatch mode that turns each ATen op into ONNX nodes."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import torch
from torch._ops import OpOverload
from torch._subclasses.fake_tensor import (
    DataDependentOutputException,
    DynamicOutputShapeException,
    FakeTensor,
    FakeTensorMode,
)
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

from poptorch import _aten
from poptorch._aten.registry import Call, in_schema_order
from poptorch._graph.aliases import Alias, Recipe, Storage, View, with_gradient_of
from poptorch._graph.emitter import Emitter, Value
from poptorch._graph.placement import Blocks
from poptorch._graph.types import numpy_type, to_numpy
from poptorch._location import user_line
from poptorch.errors import Error
from poptorch.strategies import PipelinedExecution

aten = torch.ops.aten

# A decomposition may use its own op on simpler operands. Deeper than this, it is going in circles.
_MAX_SELF_CALLS = 4
_NEED_VALUES = (aten._local_scalar_dense, aten.equal, aten.allclose, aten.nonzero)

_thread = threading.local()


def current() -> "Recorder | None":
    """The capture in progress in this thread."""
    return getattr(_thread, "recorder", None)


@dataclass(frozen=True)
class Weight:
    """A parameter or a buffer that the model used."""

    tensor: torch.Tensor
    storage: Storage


def _tensors(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


class Recorder(TorchDispatchMode):
    def __init__(self, model: torch.nn.Module, strategy: PipelinedExecution, training: bool):
        super().__init__()  # type: ignore[no-untyped-call]
        self.training = training
        self.blocks = Blocks(strategy)
        self.g = Emitter(self.blocks)
        self.weights: dict[str, Weight] = {}
        self.losses: list[Value] = []
        self.loss_grad_fns: list[torch.autograd.graph.Node | None] = []
        self.printed: list[tuple[str, Value]] = []
        named = [*model.named_parameters(), *model.named_buffers()]
        self._weight_names = {id(tensor): self.g.unique(name) for name, tensor in named}
        self._fake_mode = FakeTensorMode(allow_non_fake_inputs=True)
        # Each entry keeps its tensor alive, so that no other gets its id.
        self._aliases: dict[int, tuple[torch.Tensor, Alias]] = {}
        self._ops: list[OpOverload] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise PyTorch imports its whole compiler, to keep it out of this mode."""
        return False

    @contextmanager
    def recording(self) -> Iterator[None]:
        if current():
            raise Error("A PopTorch model cannot be called inside another one's forward")
        _thread.recorder = self
        try:
            with self:
                yield
        finally:
            _thread.recorder = None

    def tensor_for(self, value: Value) -> torch.Tensor:
        """A new fake tensor that holds the value."""
        with _disable_current_modes(), self._fake_mode:
            tensor = torch.empty(value.shape, dtype=value.dtype)
        self._bind(tensor, Storage(tensor, value.name, self.g.depth))
        return tensor

    def alias(self, tensor: torch.Tensor) -> Alias:
        if id(tensor) not in self._aliases:
            self._bind(tensor, self._adopt(tensor))
        return self._aliases[id(tensor)][1]

    def read(self, tensor: torch.Tensor) -> Value:
        return self.alias(tensor).read(self.g)

    def add_loss(self, tensor: torch.Tensor) -> None:
        self.losses.append(self.read(tensor))
        self.loss_grad_fns.append(tensor.grad_fn)

    def known(self, tensor: torch.Tensor) -> torch.Tensor:
        """The real value of a tensor that depends only on constants, to steer Python with."""
        recipe = self.alias(tensor).recipe
        if not recipe:
            raise Error(
                "This needs a tensor's value while the model is being compiled, but it is only "
                "known on the IPU. To branch on data, use poptorch.cond or torch.where"
            )
        with _disable_current_modes():
            return recipe()

    def __torch_dispatch__(
        self,
        func: OpOverload,
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if func.namespace in ("prim", "profiler", "poptorch"):
            return func(*args, **kwargs)
        self._ops.append(func)
        try:
            return self._record(func, args, kwargs)
        except (DataDependentOutputException, DynamicOutputShapeException):
            raise self._located(
                Error("The result's shape depends on the data, but an IPU's shapes are fixed")
            ) from None
        except Error as error:
            raise self._located(error) from None
        finally:
            self._ops.pop()

    def _located(self, error: Error) -> Error:
        if len(self._ops) > 1:
            return error
        return Error(f"{self._ops[0]} at {user_line()}: {error}")

    def _record(self, func: OpOverload, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if func.overloadpacket in _NEED_VALUES:
            return func(*tree_map_only(torch.Tensor, self.known, args), **kwargs)
        if func.overloadpacket in (aten.lift_fresh, aten.lift_fresh_copy):
            return self._copy_of_constant(args[0])
        if torch.Tag.inplace_view in func.tags:
            return self._change_view(func, args, kwargs)
        if rewrite := _aten.rewrite_of(func):
            result = self._decomposed(rewrite, in_schema_order(func, args, kwargs), {})
            if result is not NotImplemented:
                return result
        if lowering := _aten.lowering_of(func):
            return self._lower(func, lowering, args, kwargs)
        if not _aten.is_composite(func):
            if func.is_view and func.namespace == "aten":
                return self._view(func, args, kwargs)
            if _aten.functional_form(func):
                return self._mutate(func, args, kwargs)
        decomposition = _aten.decomposition_of(func)
        if decomposition and self._ops.count(func) <= _MAX_SELF_CALLS:
            result = self._decomposed(decomposition, args, kwargs)
            if result is not NotImplemented:
                return result
        self._infer(func, args, kwargs)
        raise self._unsupported(func)

    def _unsupported(self, func: OpOverload) -> Error:
        needs = "" if func is self._ops[0] else f": it needs {func}"
        return Error(f"This op is not supported on the IPU{needs}")

    def _decomposed(
        self, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Any:
        with self:
            return function(*args, **kwargs)

    def _infer(self, func: OpOverload, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """PyTorch checks the operands, and gives the results' types."""

        def fake(tensor: torch.Tensor) -> torch.Tensor:
            if isinstance(tensor, FakeTensor):
                return tensor
            return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype)

        with self._fake_mode:
            args, kwargs = tree_map_only(torch.Tensor, fake, (args, kwargs))
            return func(*args, **kwargs)

    def _lower(
        self,
        func: OpOverload,
        lowering: Callable[..., Any],
        args: Sequence[Any],
        kwargs: dict[str, Any],
    ) -> Any:
        result = self._infer(func, args, kwargs)
        results = _tensors(result)
        given = in_schema_order(func, args, kwargs)
        recipe = self._recipe(func, args, kwargs)

        def update(index: int, value: Value) -> None:
            self._write(given[index], value, None)

        call = Call(self.g, results, update, self.training)
        with self.g.floating(recipe is not None):
            names = lowering(call, *tree_map_only(torch.Tensor, self._operand, given))
        names = [names] if isinstance(names, str) else names

        def missing() -> str:
            raise Error(f"Only the first result of {func} can be used on the IPU")

        for index, tensor in enumerate(results):
            numpy_type(tensor.dtype)
            value = names[index] if index < len(names) else missing
            self._bind(tensor, Storage(tensor, value, self.g.depth, _nth(recipe, index)))
        return result

    def _recipe(
        self, func: OpOverload, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Callable[[], Any] | None:
        recipes: dict[int, Recipe] = {}
        for tensor in _tensors((args, kwargs)):
            if not (recipe := self.alias(tensor).recipe):
                return None
            recipes[id(tensor)] = recipe
        if torch.Tag.nondeterministic_seeded in func.tags:
            return None

        @cache
        def evaluate() -> Any:
            real = tree_map_only(torch.Tensor, lambda x: recipes[id(x)](), (args, kwargs))
            return func(*real[0], **real[1])

        return evaluate

    def _operand(self, tensor: torch.Tensor) -> Value:
        value = self.read(tensor)
        if not self._escapes_autograd(tensor):
            return value
        return replace(value, name=self.g.op("gc.Detach", value))

    def _escapes_autograd(self, tensor: torch.Tensor) -> bool:
        """Whether a tensor that has a gradient is being used under `no_grad`."""
        if not (self.training and tensor.requires_grad) or torch.is_grad_enabled():
            return False
        # Only the forward of an autograd.Function runs with both kinds of gradient off.
        if not torch._C._is_fwd_grad_enabled() and not torch.is_inference_mode_enabled():
            raise Error(
                "A torch.autograd.Function cannot be trained through, as its backward would not "
                "be used. Write it with ordinary ops and detach()"
            )
        return True

    def _view(self, func: OpOverload, args: Sequence[Any], kwargs: dict[str, Any]) -> torch.Tensor:
        source, *rest = in_schema_order(func, args, kwargs)
        result = self._infer(func, args, kwargs)
        if not isinstance(result, torch.Tensor) or result.dtype != source.dtype:
            raise self._unsupported(func)
        parent = self.alias(source)

        def same_op(tensor: torch.Tensor) -> torch.Tensor:
            viewed: torch.Tensor = func(tensor, *args[1:], **kwargs)
            return viewed

        on_host: Callable[[torch.Tensor], torch.Tensor] = same_op
        if func is aten.as_strided.default:
            parent = parent.storage
            on_host = _aten.strided_view(parent.strides, result)
        lens = _aten.lens_of(func, self.g, parent.shape, tuple(result.shape), rest, on_host)
        detaches = func is aten.detach.default and self.training and source.requires_grad
        stops_gradient = detaches or self._escapes_autograd(source)
        self._bind(result, View(result, parent, lens, on_host, stops_gradient))
        return result

    def _change_view(self, func: OpOverload, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """For ops such as `squeeze_`, which change a tensor's shape and not its data."""
        tensor = args[0]
        functional = _aten.functional_form(func)
        if not functional or not isinstance(tensor, FakeTensor):
            raise self._unsupported(func)
        changed = self._decomposed(functional, args, kwargs)
        self._infer(func, args, kwargs)
        self._bind(tensor, self.alias(changed))
        return tensor

    def _mutate(self, func: OpOverload, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """An in-place op, or one with `out=`, is its functional form and then a write."""
        outs = [argument.name for argument in func._schema.arguments if argument.is_out]
        targets = [kwargs[name] for name in outs] or [args[0]]
        functional = _aten.functional_form(func)
        if not functional or not isinstance(targets[0], torch.Tensor):
            raise self._unsupported(func)
        others = {key: value for key, value in kwargs.items() if key not in outs}
        results = _tensors(self._decomposed(functional, args, others))
        for target, result in zip(targets, results, strict=True):
            if result.shape != target.shape or not torch.can_cast(result.dtype, target.dtype):
                raise Error(
                    f"A result of {result.dtype} {list(result.shape)} cannot be written to a "
                    f"tensor of {target.dtype} {list(target.shape)}"
                )
            converted = self._decomposed(aten.to.dtype, (result, target.dtype), {})
            self._write(target, self.read(converted), self.alias(converted).recipe)
        return targets[0] if len(targets) == 1 else tuple(targets)

    def _write(self, tensor: torch.Tensor, value: Value, recipe: Recipe | None) -> None:
        if self._escapes_autograd(tensor):
            value = with_gradient_of(self.g, value, self.read(tensor))
        with self.g.floating(recipe is not None and self.alias(tensor).recipe is not None):
            self.alias(tensor).write(self.g, value, recipe)

    def _bind(self, tensor: torch.Tensor, alias: Alias) -> None:
        self._aliases[id(tensor)] = tensor, alias

    def _copy_of_constant(self, tensor: torch.Tensor) -> torch.Tensor:
        result: torch.Tensor = self._infer(aten.clone.default, (tensor,), {})
        self._bind(result, self._adopt(tensor))
        return result

    def _adopt(self, tensor: torch.Tensor) -> Storage:
        """A real tensor is a weight if the module has it or it wants a gradient, or a constant."""
        if isinstance(tensor, FakeTensor):
            raise Error("This tensor was left over from compiling a model, and has no value")
        if id(tensor) in self._weight_names or (tensor.requires_grad and tensor.is_leaf):
            name = self._weight_names.get(id(tensor)) or self.g.unique("parameter")
            self.weights[name] = Weight(tensor, Storage(tensor, name, 0))
            return self.weights[name].storage
        with _disable_current_modes():
            data = tensor.detach().clone()
            array = to_numpy(data)
        # At each read, as the first may be inside a loop's body and the next outside.
        return Storage(data, lambda: self.g.constant(array, data.dtype), self.g.depth, lambda: data)


def _nth(recipe: Callable[[], Any] | None, index: int) -> Recipe | None:
    return (lambda: _tensors(recipe())[index]) if recipe else None
