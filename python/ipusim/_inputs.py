"""Inputs that go to the compiler, and those that go to the device."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike, NDArray

from ipusim._model import ModelInput
from ipusim._tensors import from_raw, named_to_raw

Arrays = dict[str, NDArray[Any]]


def as_arrays(inputs: Mapping[str, ArrayLike]) -> Arrays:
    return {name: from_raw(raw) for name, raw in named_to_raw(inputs, "input").items()}


def split_inputs(declared: Mapping[str, ModelInput], inputs: Arrays) -> tuple[Arrays, Arrays]:
    """The run-time data, and the constants: values that fix shapes or replace initializers."""
    data = {
        name: value
        for name, value in inputs.items()
        if name in declared and not declared[name].fixes_shape
    }
    return data, {name: value for name, value in inputs.items() if name not in data}
