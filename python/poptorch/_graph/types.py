"""PyTorch's types, as ONNX's and as the device's."""

from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray

from poptorch.errors import Error

# Integers stay 64-bit in the graph, so that the compiler can check that they fit.
_NUMPY_TYPES: dict[torch.dtype, type[np.generic]] = {
    torch.bool: np.bool_,
    torch.uint8: np.uint8,
    torch.int8: np.int8,
    torch.int16: np.int16,
    torch.int32: np.int32,
    torch.int64: np.int64,
    torch.float16: np.float16,
    torch.float32: np.float32,
    torch.float64: np.float32,
}


def numpy_type(dtype: torch.dtype) -> np.dtype[Any]:
    if dtype not in _NUMPY_TYPES:
        raise Error(f"An IPU has no {dtype}. Use torch.float32, float16, int32 or bool")
    return np.dtype(_NUMPY_TYPES[dtype])


def onnx_type(dtype: torch.dtype) -> int:
    return int(onnx.helper.np_dtype_to_tensor_dtype(numpy_type(dtype)))


def to_numpy(tensor: torch.Tensor) -> NDArray[Any]:
    dtype = numpy_type(tensor.dtype)
    with np.errstate(over="ignore"):
        return tensor.detach().numpy().astype(dtype, copy=False)


def from_device(array: NDArray[Any]) -> torch.Tensor:
    return torch.from_numpy(array.astype(np.int32) if array.dtype == np.int64 else array)
