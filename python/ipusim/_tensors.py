"""NumPy arrays, to and from the dense little-endian bytes that the binding takes."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ipusim._errors import Error

RawType = tuple[str, list[int]]
RawTensor = tuple[RawType, NDArray[np.uint8]]

DTYPES: dict[str, np.dtype[Any]] = {
    "bool": np.dtype(bool),
    **{f"f{bits}": np.dtype(f"<f{bits // 8}") for bits in (16, 32, 64)},
    **{
        f"{kind}{bits}": np.dtype(f"<{kind}{bits // 8}")
        for kind in "iu"
        for bits in (8, 16, 32, 64)
    },
}
_NAMES = {(dtype.kind, dtype.itemsize): name for name, dtype in DTYPES.items()}


class TensorType(NamedTuple):
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


def named_types(types: Iterable[tuple[str, RawType]]) -> dict[str, TensorType]:
    return {name: TensorType(DTYPES[dtype], tuple(shape)) for name, (dtype, shape) in types}


def raw_type(tensor: TensorType) -> RawType:
    return _NAMES[tensor.dtype.kind, tensor.dtype.itemsize], list(tensor.shape)


def as_array(value: ArrayLike, what: str) -> NDArray[Any]:
    if np.ma.is_masked(value):
        raise Error(f"{what} has masked elements; give them values with .filled()")
    try:
        return np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise Error(f"{what} is not an array: {error}") from error


def to_raw(value: ArrayLike, what: str) -> RawTensor:
    array = as_array(value, what)
    name = _NAMES.get((array.dtype.kind, array.dtype.itemsize))
    if name is None:
        raise Error(f"{what} has the type {array.dtype}; use one of {', '.join(DTYPES)}")
    dense = np.ascontiguousarray(array, DTYPES[name])
    return (name, list(array.shape)), dense.reshape(-1).view(np.uint8)


def named_to_raw(values: Mapping[str, ArrayLike], role: str) -> dict[str, RawTensor]:
    if not isinstance(values, Mapping) or not all(isinstance(name, str) for name in values):
        raise Error(f"the {role}s must be a dict from names to arrays")
    return {name: to_raw(value, f"{role} '{name}'") for name, value in values.items()}


def from_raw(tensor: RawTensor) -> NDArray[Any]:
    (dtype, shape), data = tensor
    return data.view(DTYPES[dtype]).reshape(shape)
