"""Variables on tiles, and the vertices that work on them."""

import numbers
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ipusim import _core
from ipusim._arguments import instance, integer, refuse, text
from ipusim._core import Codelet, ComputeSet
from ipusim._program import Program
from ipusim._target import TargetLike, native_target, target_fields
from ipusim._tensors import to_raw
from ipusim.poplar._fields import Field, raw_fields
from ipusim.poplar._steps import Steps, native_step
from ipusim.poplar._tensor import Tensor, native_tensor
from ipusim.poplar._types import Sizes, element_type

Connection = Tensor | float | np.generic


def native_connection(name: str, value: object) -> _core.Tensor | float:
    what = f"the field {name!r}"
    if isinstance(value, Tensor):
        return native_tensor(value, what)
    if isinstance(value, numbers.Integral | np.bool_):
        return integer(int(value), what)
    if not isinstance(value, numbers.Real):
        refuse(value, what, "a Tensor or a number")
    return float(value)


class Graph:
    """A program for one chip. A method that raises Error leaves the graph as it was."""

    def __init__(self, target: TargetLike = "mk2", tiles: int | None = None) -> None:
        self._native = _core.Graph(native_target(target, tiles))

    @property
    def target(self) -> dict[str, Any]:
        return target_fields(self._native.target())

    def add_variable(self, dtype: DTypeLike, shape: Sizes, name: str) -> Tensor:
        """It keeps its values from run to run, and a Device reads and writes it by name."""
        return Tensor(self._native.add_variable(element_type(dtype, shape), text(name, "the name")))

    def add_initialized(self, value: ArrayLike, name: str) -> Tensor:
        """A variable that starts as this array, and has its type and shape."""
        raw = to_raw(value, f"the value of {name!r}")
        return Tensor(self._native.add_value(raw, text(name, "the name"), False))

    def add_constant(self, value: ArrayLike, name: str) -> Tensor:
        """The same, but nothing may write it."""
        raw = to_raw(value, f"the value of {name!r}")
        return Tensor(self._native.add_value(raw, text(name, "the name"), True))

    def set_tile_mapping(self, tensor: Tensor, tile: int) -> None:
        """Every element needs a tile, and the last one given holds."""
        self._native.set_tile_mapping(
            native_tensor(tensor, "what is mapped"), integer(tile, "the tile")
        )

    def map_linearly(self, tensor: Tensor, grain: int = 1) -> None:
        """Spreads the elements evenly over the tiles, in row-major order and in whole grains."""
        self._native.map_linearly(
            native_tensor(tensor, "what is mapped"), integer(grain, "the grain")
        )

    def add_codelet(
        self, path: str | os.PathLike[str], fields: Mapping[str, Field], *, supervisor: bool = False
    ) -> Codelet:
        """From an assembly file, whose stem becomes its name."""
        if not isinstance(path, str | os.PathLike):
            refuse(path, "a codelet", "the path of an assembly file")
        return self._native.add_codelet(os.fsencode(path), raw_fields(fields), bool(supervisor))

    def add_codelet_source(
        self, name: str, source: str, fields: Mapping[str, Field], *, supervisor: bool = False
    ) -> Codelet:
        name, source = text(name, "a codelet's name"), text(source, "a codelet's source")
        return self._native.add_codelet_source(name, source, raw_fields(fields), bool(supervisor))

    def add_compute_set(self, name: str) -> ComputeSet:
        return self._native.add_compute_set(text(name, "a compute set's name"))

    def add_vertex(
        self,
        compute_set: ComputeSet,
        codelet: Codelet,
        tile: int,
        connections: Mapping[str, Connection],
    ) -> None:
        """Tensors may lie anywhere: what is not in place on the tile is copied there and back."""
        if not isinstance(connections, Mapping):
            refuse(connections, "the connections", "a dict from fields to tensors and numbers")
        self._native.add_vertex(
            instance(compute_set, ComputeSet, "the compute set"),
            instance(codelet, Codelet, "the codelet"),
            integer(tile, "the tile"),
            {
                text(name, "a field's name"): native_connection(name, x)
                for name, x in connections.items()
            },
        )

    def compile(self, program: Steps) -> Program:
        """Schedules the exchanges, and links a program that any Device runs."""
        return Program(self._native.compile(native_step(program)))
