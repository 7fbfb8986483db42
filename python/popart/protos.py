"""Small tools for ONNX's messages."""

from collections.abc import Callable, MutableSequence
from typing import Any, TypeVar

import numpy as np
import onnx
from onnx import AttributeProto, NodeProto

from popart.errors import popart_exception
from popart.tensor_info import NUMPY_TYPES, data_type

ONNX_DOMAIN = "ai.onnx"

T = TypeVar("T")


def make_tensor(value: Any, name: str = "") -> onnx.TensorProto:
    """Takes arrays of any strides and byte order."""
    array = np.asarray(value)
    return onnx.numpy_helper.from_array(array.astype(NUMPY_TYPES[data_type(array.dtype)]), name)


def make_attribute(name: str, value: Any, kind: Any = None) -> AttributeProto:
    """`kind` is an AttributeProto type. Without one, the value's own type decides."""
    try:
        if kind == AttributeProto.TENSOR:
            value = make_tensor(value)
        elif kind == AttributeProto.FLOAT:
            value = float(value)
        elif kind == AttributeProto.FLOATS:
            value = [float(item) for item in value]
        elif isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        elif kind is None and isinstance(value, list | tuple) and not value:
            kind = AttributeProto.INTS
        return onnx.helper.make_attribute(name, value, attr_type=kind)
    except (TypeError, ValueError, OverflowError):
        wanted = "" if kind is None else f": it takes {AttributeProto.AttributeType.Name(kind)}"
        raise popart_exception(f"The attribute '{name}' cannot be {value!r}{wanted}") from None


def remove_if(items: MutableSequence[T], unwanted: Callable[[T], object]) -> None:
    for index in reversed(range(len(items))):
        if unwanted(items[index]):
            del items[index]


def find_attribute(node: NodeProto, name: str) -> AttributeProto | None:
    return next((attribute for attribute in node.attribute if attribute.name == name), None)
