"""Views of a graph's variables."""

import math
from collections.abc import Iterable, Iterator
from types import EllipsisType
from typing import Any, SupportsIndex

import numpy as np

from ipusim import _core
from ipusim._arguments import instance, integer, integers, refuse
from ipusim._errors import Error
from ipusim._tensors import DTYPES
from ipusim.poplar._types import Sizes

Index = SupportsIndex | slice | EllipsisType | None
AXIS_BITS = 32


class Tensor:
    """Elements of a graph's variables. Its views follow NumPy's rules, and never copy."""

    def __init__(self, native: _core.Tensor) -> None:
        self._native = native
        dtype, shape = native.type()
        self._dtype, self._shape = DTYPES[dtype], tuple(shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a tensor without axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key: Index | tuple[Index, ...]) -> "Tensor":
        view, axis = self, 0
        for index in self._spelled_out(key if isinstance(key, tuple) else (key,)):
            if index is None:
                view = view.reshape((*view.shape[:axis], 1, *view.shape[axis:]))
            elif isinstance(index, slice):
                view = view._slice(index, axis)
            else:
                view = view._at(index, axis)
                continue
            axis += 1
        return view

    def _spelled_out(self, key: tuple[Index, ...]) -> list[Index]:
        """With slices in the place of the first `...`."""
        named = sum(index is not None and index is not ... for index in key)
        if named > self.ndim:
            raise Error(f"{named} indices are too many for {self}")
        indices = list(key)
        for at, index in enumerate(key):
            if index is ...:
                indices[at : at + 1] = [slice(None)] * (self.ndim - named)
                break
        return indices

    def _slice(self, index: slice, axis: int) -> "Tensor":
        try:
            kept = range(self.shape[axis])[index]
        except (TypeError, ValueError):
            refuse(index, "a slice", "made of integers, with a step that is not 0")
        step = kept.step if len(kept) > 1 else 1
        return Tensor(self._native.strided(kept.start, len(kept), step, axis))

    def _at(self, index: object, axis: int) -> "Tensor":
        if isinstance(index, bool | np.bool_):
            refuse(index, "an index", "an integer")
        number, length = integer(index, "an index"), self.shape[axis]
        return Tensor(self._native.at(number + length if -length <= number < 0 else number, axis))

    def reshape(self, *shape: Sizes) -> "Tensor":
        """One size may be -1, for what the others leave."""
        sizes = integers(shape[0] if len(shape) == 1 else shape, "a size")
        return Tensor(self._native.reshape(sizes))

    def flatten(self) -> "Tensor":
        return self.reshape(self.size)

    def transpose(self, *axes: Sizes) -> "Tensor":
        """Axis i of the result is axes[i] of this. By default the axes are reversed."""
        order = (axes[0] if len(axes) == 1 else axes) if axes else range(self.ndim)[::-1]
        return Tensor(self._native.transpose(integers(order, "an axis", AXIS_BITS)))

    @property
    def T(self) -> "Tensor":
        return self.transpose()

    def broadcast_to(self, shape: Sizes) -> "Tensor":
        """The result can be read, but not written."""
        return Tensor(self._native.broadcast(integers(shape, "a size")))

    def __repr__(self) -> str:
        return f"<Tensor {self.dtype}{list(self.shape)}>"


def native_tensor(tensor: object, what: str) -> _core.Tensor:
    return instance(tensor, Tensor, what)._native


def concat(parts: Iterable[Tensor], axis: int = 0) -> Tensor:
    """A view of the tensors end to end."""
    if not isinstance(parts, Iterable):
        refuse(parts, "the parts", "a list of tensors")
    natives = [native_tensor(part, "each part") for part in parts]
    return Tensor(_core.Tensor.concat(natives, integer(axis, "the axis", AXIS_BITS)))
