"""What a grid's names mean, and the compile settings at each of its points."""

import difflib
import itertools
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

import numpy as np

from ipusim._errors import Error
from ipusim._inputs import Arrays
from ipusim._model import ModelInput, infer_types
from ipusim._options import Options
from ipusim._step import Step
from ipusim._target import TargetLike, native_target, resolve_target, target_fields

Value = str | bool | int | float | None
Grid = Mapping[str, Iterable[Any]]
Point = dict[str, Value]

BATCH_SIZE = "batch_size"
_DIM_PREFIX = "dim."
_ARGUMENTS = ("target", "precision", "stochastic_rounding")
_STEP_FIELDS = ("batches_per_step", "replicas", "pipelining")
_MOST_POINTS = 100_000


@dataclass(frozen=True)
class Baseline:
    """The settings that the grid's values override."""

    target: TargetLike
    tiles: int | None
    ipus: int | None
    precision: str | None
    dims: Mapping[str, int]
    options: Options
    step: Step
    stochastic_rounding: bool


class Space:
    """A checked grid. `data` holds the inputs that were given, for their shapes."""

    def __init__(
        self, grid: Grid, baseline: Baseline, inputs: Mapping[str, ModelInput], data: Arrays
    ) -> None:
        if not isinstance(grid, Mapping) or not grid:
            raise Error("the grid must be a dict of lists, such as {'tiles': [368, 736]}")
        self.axes = {name: _values(name, values) for name, values in grid.items()}
        if (count := math.prod(map(len, self.axes.values()))) > _MOST_POINTS:
            raise Error(f"the grid has {count:,} points, and a sweep takes {_MOST_POINTS:,}")
        self._baseline = baseline
        self._shapes = {
            name: declared.shape for name, declared in inputs.items() if not declared.fixes_shape
        }
        self._data = data
        machine = resolve_target(baseline.target, baseline.tiles)
        self._fields = [name for name in machine if name not in ("format", "version", "name")]
        self._symbols = {
            size for shape in self._shapes.values() for size in shape or () if isinstance(size, str)
        }
        self._kinds = {name: self._kind_of(name) for name in self.axes}
        if BATCH_SIZE in self._kinds.values():
            firsts = {shape[0] for shape in self._shapes.values() if shape}
            for name, kind in self._kinds.items():
                if kind == "dim" and name.removeprefix(_DIM_PREFIX) in firsts:
                    raise Error(f"{name!r} and batch_size are the same dimension: sweep only one")

    def points(self) -> list[Point]:
        """The last axis changes fastest."""
        combinations = itertools.product(*self.axes.values())
        return [dict(zip(self.axes, values, strict=True)) for values in combinations]

    def settings(self, point: Point) -> dict[str, Any]:
        """Arguments for `compile` that name no file. Raises Error if the point can have none."""

        def of_kind(kind: str) -> dict[str, Any]:
            return {name: value for name, value in point.items() if self._kinds[name] == kind}

        base = replace(self._baseline, **of_kind("argument"))
        machine = native_target(base.target, base.tiles, base.ipus)
        dims = {name.removeprefix(_DIM_PREFIX): size for name, size in of_kind("dim").items()}
        dims = {**base.dims, **dims}
        batch_size = of_kind(BATCH_SIZE).get(BATCH_SIZE)
        return {
            "target": target_fields(machine.with_fields(json.dumps(of_kind("field")))),
            "precision": base.precision,
            "stochastic_rounding": base.stochastic_rounding,
            "options": {**base.options, **of_kind("option")},
            "step": replace(base.step, **of_kind("step")),
            **self._sizes(dims, batch_size),
        }

    def _sizes(self, dims: dict[str, int], batch_size: int | None) -> dict[str, Any]:
        """The grid's sizes come first, then `dims`, then those of the given inputs."""
        if batch_size is not None:
            firsts = [shape[0] for shape in self._shapes.values() if shape]
            dims |= {size: batch_size for size in firsts if isinstance(size, str)}
        shapes: dict[str, tuple[int, ...]] = {}
        for name, declared in self._shapes.items():
            if declared is None:
                shapes |= {name: self._data[name].shape} if name in self._data else {}
                continue
            given = self._data[name].shape if name in self._data else ()
            known = given[len(given) - len(declared) :] if len(given) >= len(declared) else None
            shape = [dims.get(size) if isinstance(size, str) else size for size in declared]
            if shape and shape[0] is None:
                shape[0] = batch_size
            if known is not None:
                shape = [known[i] if size is None else size for i, size in enumerate(shape)]
            sizes = tuple(size for size in shape if size is not None)
            if len(sizes) == len(shape):
                shapes[name] = sizes
        return {"dims": dims, "input_shapes": shapes}

    def _kind_of(self, name: str) -> str:
        if name in self._fields:
            return "field"
        if name in _ARGUMENTS:
            return "argument"
        if name in _STEP_FIELDS:
            return "step"
        if name.removeprefix(_DIM_PREFIX) in self._symbols:
            self._check_sizes(name)
            return "dim"
        if name == BATCH_SIZE:
            if all(isinstance(shape[0], int) for shape in self._shapes.values() if shape):
                raise Error(
                    "cannot sweep batch_size: the model fixes the first dimension of every input; "
                    "export it with a symbolic batch, or sweep batches_per_step"
                )
            self._check_sizes(name)
            return BATCH_SIZE
        refusals = [_option_refusal(name, value) for value in self.axes[name]]
        if not all(refusals):
            return "option"
        others = [*_ARGUMENTS, BATCH_SIZE, *_STEP_FIELDS, *sorted(self._symbols)]
        if nearest := difflib.get_close_matches(name, self._fields + others, 1):
            raise Error(f"cannot sweep {name!r}; did you mean {nearest[0]!r}?")
        raise Error(
            f"cannot sweep {name!r}: it is no field of a target, and none of {', '.join(others)}. "
            f"As a convolution option: {refusals[0]}"
        )

    def _check_sizes(self, name: str) -> None:
        for size in self.axes[name]:
            if type(size) is not int or size < 0:
                raise Error(f"the values of {name!r} must be whole numbers from 0 up, not {size!r}")


def _values(name: object, given: object) -> list[Value]:
    if not isinstance(name, str):
        raise Error(f"the grid's names must be strings, not {name!r}")
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise Error(f"the grid's {name!r} must be a list of values, not {given!r}")
    values: dict[Value, None] = {}
    for item in itertools.islice(given, _MOST_POINTS + 1):
        value = item.item() if isinstance(item, np.generic) else item
        value = str(value) if isinstance(value, PurePath) else value
        if not isinstance(value, Value) or (isinstance(value, float) and not math.isfinite(value)):
            raise Error(f"the values of {name!r} must be finite numbers or text, not {value!r}")
        if value in values:
            raise Error(f"the grid's {name!r} has {value!r} twice")
        values[value] = None
    if not values:
        raise Error(f"the grid's {name!r} has no values")
    return list(values)


def _option_refusal(name: str, value: Value) -> str | None:
    """Only the importer knows the options, so it is asked with an empty model."""
    from onnx import helper

    opsets = [helper.make_opsetid("", 17)]
    empty = helper.make_model(helper.make_graph([], "empty", [], []), opset_imports=opsets)
    try:
        infer_types(empty, options={name: "" if value is None else value})
    except Error as error:
        return str(error)
    return None
