"""Models as the onnx package's objects."""

import os
import tempfile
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
        return read_proto(model)
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise Error(f"cannot load '{model}' with its weights: {error}") from error


def read_proto(path: str | os.PathLike[str]) -> "onnx.ModelProto":
    """As `onnx.load`, whose search for weights takes only folders with names in UTF-8."""
    import onnx

    proto = onnx.load_model(path, format="protobuf", load_external_data=False)
    folder = os.path.dirname(os.path.abspath(path))
    if folder.isascii():
        onnx.load_external_data_for_model(proto, folder)
        return proto
    with tempfile.TemporaryDirectory() as scratch:
        alias = os.path.join(scratch, "folder")
        os.symlink(folder, alias)
        onnx.load_external_data_for_model(proto, alias)
    return proto
