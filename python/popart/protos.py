"""Small tools for ONNX's messages."""

import os
from collections.abc import Callable, MutableSequence
from typing import Any, TypeVar

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import AttributeProto, ModelProto, NodeProto

from ipusim import _core
from ipusim._onnx_files import read_proto
from popart.errors import popart_exception, translated
from popart.tensor_info import NUMPY_TYPES, data_type

ONNX_DOMAIN = "ai.onnx"
GRAPHCORE_DOMAIN = "ai.graphcore"

# The version covers the names and meanings of the optimizer's state.
_CHECKPOINT_KEY = "ipusim.checkpoint_version"
_CHECKPOINT_VERSION = "1"

T = TypeVar("T")
ModelSource = bytes | str | os.PathLike[str]


def load_model(source: ModelSource) -> ModelProto:
    """Reads a serialised model, or the file that holds one."""
    if not isinstance(source, bytes | str | os.PathLike):
        raise popart_exception(f"A model is bytes or a file name, not {type(source).__name__}")
    where = "the bytes given" if isinstance(source, bytes) else f"'{os.fspath(source)}'"
    try:
        model = onnx.load_from_string(source) if isinstance(source, bytes) else read_proto(source)
    except (DecodeError, OSError, ValueError, onnx.checker.ValidationError) as error:
        raise popart_exception(f"Failed to load an ONNX model from {where}: {error}") from None
    if not model.HasField("graph"):
        raise popart_exception(f"Failed to load an ONNX model from {where}: it has no graph")
    for entry in model.metadata_props:
        if entry.key == _CHECKPOINT_KEY and entry.value != _CHECKPOINT_VERSION:
            raise popart_exception(
                f"Failed to load {where}: it is a checkpoint of version {entry.value!r}, but this "
                f"ipusim reads version {_CHECKPOINT_VERSION}; use a newer ipusim"
            )
    return model


def mark_as_checkpoint(model: ModelProto) -> None:
    remove_if(model.metadata_props, lambda entry: entry.key == _CHECKPOINT_KEY)
    model.metadata_props.add(key=_CHECKPOINT_KEY, value=_CHECKPOINT_VERSION)


def save_model(model: ModelProto, filename: str | os.PathLike[str]) -> None:
    """Writes the whole file, or leaves the old one as it was."""
    with translated():
        _core.write_file(os.fsencode(filename), model.SerializeToString())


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
