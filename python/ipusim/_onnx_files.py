"""Models as the onnx package's objects."""

import os
from typing import TYPE_CHECKING

from ipusim._errors import Error
from ipusim._model import ModelLike, parse

if TYPE_CHECKING:
    import onnx


def load_proto(model: ModelLike) -> "onnx.ModelProto":
    """A copy that holds its weights, even if the file keeps them beside it."""
    import onnx

    parse(model).refuse_custom_ops()  # for its errors, which are the better ones
    if isinstance(model, bytes | bytearray | memoryview):
        return onnx.load_model_from_string(bytes(model))
    if not isinstance(model, str | os.PathLike):
        return onnx.load_model_from_string(model.SerializeToString())
    try:
        return onnx.load_model(model, format="protobuf")
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise Error(f"cannot load '{model}' with its weights: {error}") from error
