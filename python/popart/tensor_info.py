"""Element types and shapes."""

import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx

from popart.enums import ExchangeStrategy, TileSet
from popart.errors import popart_exception

Array = npt.NDArray[Any]


class DataType(IntEnum):
    """The values are ONNX's."""

    FLOAT = onnx.TensorProto.FLOAT
    FLOAT16 = onnx.TensorProto.FLOAT16
    DOUBLE = onnx.TensorProto.DOUBLE
    BOOL = onnx.TensorProto.BOOL
    INT8 = onnx.TensorProto.INT8
    INT16 = onnx.TensorProto.INT16
    INT32 = onnx.TensorProto.INT32
    INT64 = onnx.TensorProto.INT64
    UINT8 = onnx.TensorProto.UINT8
    UINT16 = onnx.TensorProto.UINT16
    UINT32 = onnx.TensorProto.UINT32
    UINT64 = onnx.TensorProto.UINT64


NUMPY_TYPES = {kind: onnx.helper.tensor_dtype_to_np_dtype(kind) for kind in DataType}
_BY_NUMPY_NAME = {dtype.name: kind for kind, dtype in NUMPY_TYPES.items()}


def data_type(description: Any) -> DataType:
    """Reads "FLOAT", a NumPy type or a DataType."""
    if isinstance(description, str) and description in DataType.__members__:
        return DataType[description]
    try:
        if isinstance(description, int):
            return DataType(description)
        return _BY_NUMPY_NAME[np.dtype(description).name]
    except (KeyError, TypeError, ValueError):
        known = ", ".join(DataType.__members__)
        raise popart_exception(f"Unsupported data type {description!r}. Use: {known}") from None


def _sizes(shape: Any) -> tuple[int, ...]:
    try:
        sizes = tuple(operator.index(size) for size in shape)
    except TypeError:
        raise popart_exception(f"A shape is a list of integers, not {shape!r}") from None
    if not all(0 <= size < 2**63 for size in sizes):
        raise popart_exception(f"The shape {list(sizes)} has a size that is negative or too large")
    return sizes


class TensorInfo:
    """`TensorInfo(array)` or `TensorInfo(dtype, shape)`."""

    def __init__(self, dtype: Any, shape: Iterable[int] | None = None) -> None:
        if shape is None and isinstance(dtype, np.ndarray | np.generic):
            dtype, shape = dtype.dtype, dtype.shape
        self._type = data_type(dtype)
        self._shape = _sizes(shape)

    def shape(self) -> list[int]:
        return list(self._shape)

    def rank(self) -> int:
        return len(self._shape)

    def nelms(self) -> int:
        return math.prod(self._shape)

    def dataType(self) -> DataType:
        return self._type

    def data_type(self) -> str:
        """PopART's name for the element type, such as "FLOAT"."""
        return self._type.name

    def data_type_lcase(self) -> str:
        """NumPy's name for the element type, such as "float32"."""
        return str(NUMPY_TYPES[self._type].name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorInfo) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self._type, self._shape))

    def __repr__(self) -> str:
        return f"TensorInfo({self.data_type()!r}, {self.shape()})"


class InputShapeInfo:
    """Shapes for the inputs that a model leaves open."""

    def __init__(self) -> None:
        self.infos: dict[str, TensorInfo] = {}

    def add(self, id: str, info: TensorInfo) -> None:
        self.infos[id] = info

    def get(self, id: str) -> TensorInfo:
        if id not in self.infos:
            raise popart_exception(f"The InputShapeInfo has no tensor '{id}'")
        return self.infos[id]

    def has(self, id: str) -> bool:
        return id in self.infos


@dataclass(frozen=True)
class InputSettings:
    """Which tiles receive an input, and when. Only the defaults are supported."""

    tileSet: TileSet = TileSet.Compute
    exchangeStrategy: ExchangeStrategy = ExchangeStrategy.JustInTime
