"""The caller's arrays, and the checks that they pass before anything reads or fills them."""

import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from ipusim import TensorType
from ipusim._tensors import as_array
from popart.errors import popart_runtime_error, translated
from popart.tensor_info import Array

_NARROWED = {"int64": np.dtype(np.int32), "uint64": np.dtype(np.uint32)}


def _arrays(arrays: Mapping[str, Any], what: str) -> dict[str, Any]:
    if not isinstance(arrays, Mapping):
        raise popart_runtime_error(f"The {what} must be a dict from tensor ids to arrays")
    return dict(arrays)


class PyStepIO:
    """It keeps the arrays themselves, so a run sees what they hold by then."""

    def __init__(self, inputs: Mapping[str, Any], outputs: Mapping[str, Array]) -> None:
        self.inputs = _arrays(inputs, "inputs")
        self.outputs = _arrays(outputs, "anchors")

    def enableRuntimeAsserts(self, enable: bool) -> None:
        """The arrays are checked either way."""


class PyWeightsIO:
    def __init__(self, weights: Mapping[str, Array]) -> None:
        self.weights = _arrays(weights, "weights")


def device_dtype(declared: np.dtype[Any]) -> np.dtype[Any]:
    """PopART has no 64-bit integers."""
    return _NARROWED.get(declared.name, declared)


def _check_size(id: str, role: str, array: Array, shape: tuple[int, ...]) -> None:
    if array.size != math.prod(shape):
        raise popart_runtime_error(
            f"Unexpected number of {role} elements for Tensor {id}. Expected {math.prod(shape)}, "
            f"but received {array.size}. The shape should be like {list(shape)}, and is "
            f"{list(array.shape)}."
        )


def _type_discrepancy(id: str, array: Array, expected: np.dtype[Any]) -> popart_runtime_error:
    return popart_runtime_error(
        f"Type discrepancy for tensor {id}. User provided: {array.dtype} and expected: {expected}"
    )


class Reader:
    """Reads the caller's arrays in row-major order, whatever their strides."""

    def __init__(self) -> None:
        self._warned: set[str] = set()

    def read(self, id: str, role: str, value: Any, wanted: TensorType) -> Array:
        with translated(popart_runtime_error):
            array = as_array(value, f"The {role} '{id}'")
        _check_size(id, role, array, wanted.shape)
        if device_dtype(array.dtype).name != device_dtype(wanted.dtype).name:
            raise _type_discrepancy(id, array, device_dtype(wanted.dtype))
        if array.dtype.itemsize > wanted.dtype.itemsize:
            self._check_narrowing(id, array, wanted.dtype)
        return array.astype(wanted.dtype, copy=False).reshape(wanted.shape)

    def _check_narrowing(self, id: str, array: Array, dtype: np.dtype[Any]) -> None:
        limits = np.iinfo(dtype)
        outside = array[(array < limits.min) | (array > limits.max)]
        if outside.size:
            raise popart_runtime_error(
                f"Tensor {id} holds {outside[0]}, which does not fit {dtype}"
            )
        if id not in self._warned:
            self._warned.add(id)
            warnings.warn(f"Tensor {id} is narrowed from {array.dtype} to {dtype}", stacklevel=2)


def check_destination(id: str, role: str, array: Any, wanted: TensorType) -> None:
    if not isinstance(array, np.ndarray):
        raise popart_runtime_error(
            f"The {role} '{id}' is filled in place, so it must be a NumPy array, "
            f"not {type(array).__name__}"
        )
    if not array.flags.writeable:
        raise popart_runtime_error(f"The array for the {role} '{id}' is read-only")
    _check_size(id, role, array, wanted.shape)
    if array.dtype.name != wanted.dtype.name:
        raise _type_discrepancy(id, array, wanted.dtype)


def fill(destination: Array, value: Array) -> None:
    destination[...] = value.reshape(destination.shape)
