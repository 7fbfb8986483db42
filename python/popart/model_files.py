"""Reads and writes models and checkpoints."""

import os

import onnx
from google.protobuf.message import DecodeError
from onnx import ModelProto

from ipusim import _core
from ipusim._arguments import encoded_path
from ipusim._onnx_files import read_proto
from popart.errors import popart_exception, translated
from popart.protos import remove_if

# The version covers the names and meanings of the optimizer's state.
_CHECKPOINT_KEY = "ipusim.checkpoint_version"
_CHECKPOINT_VERSION = "1"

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
        _core.write_file(encoded_path(filename, "The file name"), model.SerializeToString())
