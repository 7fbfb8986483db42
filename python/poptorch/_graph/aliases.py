"""What each tensor holds now. ONNX has only values, so views and in-place ops end here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import torch

from poptorch._graph.emitter import Emitter, Value
from poptorch.errors import Error

Recipe = Callable[[], torch.Tensor]
"""Works out a tensor that depends only on constants, if Python needs its value."""


@dataclass(frozen=True)
class Lens:
    """How a view comes from its parent."""

    get: Callable[[Value], str]
    put: Callable[[Value, Value], str]
    """From the parent and the view's new value, the parent's."""


class Storage:
    """A tensor that is no view. Its value is made at each read if it is a function."""

    def __init__(
        self,
        like: torch.Tensor,
        value: str | Callable[[], str],
        depth: int,
        recipe: Recipe | None = None,
    ) -> None:
        self.dtype, self.shape, self.strides = like.dtype, tuple(like.shape), like.stride()
        self.recipe = recipe
        self.writes = 0
        self._value = value
        self._depth = depth

    @property
    def storage(self) -> "Storage":
        return self

    def read(self, g: Emitter) -> Value:
        name = self._value if isinstance(self._value, str) else self._value()
        return Value(name, self.dtype, self.shape)

    def write(self, g: Emitter, value: Value, recipe: Recipe | None) -> None:
        if g.depth != self._depth:
            raise Error(
                "The body of a for_loop or a cond cannot change an outer tensor in place. Pass it "
                "in, and return its new value"
            )
        self._value, self.recipe = value.name, recipe
        self.writes += 1


class View:
    """It is taken from its parent anew at each read, and so shows every write to that."""

    def __init__(
        self,
        like: torch.Tensor,
        parent: "Storage | View",
        lens: Lens,
        on_host: Callable[[torch.Tensor], torch.Tensor],
        stops_gradient: bool,
    ) -> None:
        self.dtype, self.shape = like.dtype, tuple(like.shape)
        self.storage: Storage = parent.storage
        self._parent = parent
        self._lens = lens
        self._on_host = on_host
        self._stops_gradient = stops_gradient
        self._written: tuple[int, Value] | None = None

    @property
    def recipe(self) -> Recipe | None:
        parent = self._parent.recipe
        return (lambda: self._on_host(parent())) if parent else None

    def read(self, g: Emitter) -> Value:
        if self._written and self._written[0] == self.storage.writes:
            return self._written[1]
        with g.floating():
            name = self._lens.get(self._parent.read(g))
            if self._stops_gradient:
                name = g.op("gc.Detach", name)
        return Value(name, self.dtype, self.shape)

    def write(self, g: Emitter, value: Value, recipe: Recipe | None) -> None:
        before = self._parent.read(g)
        after = replace(before, name=self._lens.put(before, value))
        if self._stops_gradient:
            after = with_gradient_of(g, after, before)
        self._parent.write(g, after, self._parent_recipe(recipe))
        self._written = self.storage.writes, value

    def _parent_recipe(self, own: Recipe | None) -> Recipe | None:
        before = self._parent.recipe
        if not (before and own):
            return None

        @cache
        def after() -> torch.Tensor:
            parent = before().clone()
            self._on_host(parent).copy_(own())
            return parent

        return after


Alias = Storage | View


def with_gradient_of(g: Emitter, value: Value, other: Value) -> Value:
    """For a write that autograd does not see."""
    zero = g.op("Sub", other, g.op("gc.Detach", other))
    return replace(value, name=g.op("Add", g.op("gc.Detach", value), zero))
