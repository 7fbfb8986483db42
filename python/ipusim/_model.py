"""What can be asked about an ONNX model without compiling it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from ipusim import _core
from ipusim._errors import Error
from ipusim._options import Options, as_text
from ipusim._step import Step
from ipusim._tensors import DTYPES, RawTensor, TensorType, named_to_raw, named_types


class ModelProto(Protocol):
    """Stands for `onnx.ModelProto`, which is slow to import."""

    def SerializeToString(self) -> bytes: ...


ModelLike = str | os.PathLike[str] | bytes | ModelProto
Codelets = Mapping[str, str | os.PathLike[str]]
"""The assembly file of each custom op, by the op's type."""


class ModelInput(NamedTuple):
    """An input as the model declares it."""

    dtype: np.dtype[Any]
    shape: tuple[int | str | None, ...] | None
    """Sizes, symbols, and None for what the model leaves open."""
    fixes_shape: bool
    """Its value (k, axes, a shape) must be among the `constants` of `compile`."""


@dataclass(frozen=True)
class ImportOptions:
    """The binding reads these fields by name, and checks their types."""

    dims: Mapping[str, int]
    input_shapes: Mapping[str, Sequence[int]]
    constants: Mapping[str, RawTensor]
    options: Mapping[str, str]
    step: Step
    anchors: Sequence[str]
    anchors_only: bool
    precision: str | None
    codelets: Mapping[str, bytes]


def codelet_paths(codelets: Codelets) -> dict[str, bytes]:
    if not isinstance(codelets, Mapping) or not all(
        isinstance(path, str | os.PathLike) for path in codelets.values()
    ):
        raise Error(f"codelets must be a dict from op types to paths, not {codelets!r:.200}")
    return {op_type: os.fsencode(path) for op_type, path in codelets.items()}


def import_options(
    dims: Mapping[str, int] | None,
    input_shapes: Mapping[str, Sequence[int]] | None,
    constants: Mapping[str, ArrayLike] | None,
    options: Options | None,
    step: Step | None,
    anchors: Sequence[str] = (),
    anchors_only: bool = False,
    precision: str | None = None,
    codelets: Codelets | None = None,
) -> ImportOptions:
    return ImportOptions(
        {} if dims is None else dims,
        {} if input_shapes is None else input_shapes,
        {} if constants is None else named_to_raw(constants, "constant"),
        as_text(options, "options"),
        Step() if step is None else step,
        anchors,
        anchors_only,
        precision,
        {} if codelets is None else codelet_paths(codelets),
    )


def parse(model: ModelLike) -> _core.Model:
    if isinstance(model, str | os.PathLike):
        return _core.read_model(os.fsencode(model))
    if isinstance(model, bytes | bytearray | memoryview):
        return _core.parse_model(bytes(model))
    if not hasattr(model, "SerializeToString"):
        kind = type(model).__name__
        raise Error(f"the model must be a path, bytes or an onnx.ModelProto, not {kind}")
    return _core.parse_model(model.SerializeToString())


def model_inputs(model: ModelLike) -> dict[str, ModelInput]:
    """In the model's order, without those that have an initializer."""
    return {
        name: ModelInput(DTYPES[dtype], None if shape is None else tuple(shape), fixes_shape)
        for name, dtype, shape, fixes_shape in parse(model).inputs()
    }


def infer_types(
    model: ModelLike,
    *,
    dims: Mapping[str, int] | None = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    constants: Mapping[str, ArrayLike] | None = None,
    options: Options | None = None,
    step: Step | None = None,
    codelets: Codelets | None = None,
) -> dict[str, TensorType]:
    """The type of every named value in one micro-batch. The model needs no outputs.

    It checks each node as `compile` does, but plans nothing, so it is cheap.
    """
    settings = import_options(dims, input_shapes, constants, options, step, codelets=codelets)
    return named_types(parse(model).infer_types(settings).items())


def supported_ops() -> list[str]:
    """Such as "Conv" and "ai.graphcore::MultiConv"."""
    return _core.supported_ops().split(", ")
