"""Holds a model's tensors on the simulator against onnxruntime's."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ipusim._compiler import compile
from ipusim._device import Device
from ipusim._errors import Error, OutOfMemoryError
from ipusim._inputs import Arrays, as_arrays, split_inputs
from ipusim._model import ModelLike, infer_types, model_inputs
from ipusim._onnx_files import load_proto
from ipusim._options import Options
from ipusim._target import TargetLike

if TYPE_CHECKING:
    import onnx

_LARGEST_HALF = float(np.finfo(np.float16).max)
# (rtol, atol), as for the command's --expect.
_SINGLE_TOLERANCE = (1e-3, 1e-5)
_HALF_TOLERANCE = (1e-2, 1e-3)


@dataclass(frozen=True)
class TensorComparison:
    """One tensor, with its worst element."""

    name: str
    node: str
    op_type: str
    diverges: bool
    error: float
    """The largest difference, over onnxruntime's largest finite magnitude (or 1, if that is 0)."""
    index: tuple[int, ...]
    got: float
    expected: float
    overflows: int
    """Elements that are at the limit of f16 here, and beyond it in onnxruntime."""

    def __str__(self) -> str:
        text = (
            f"{self.name!r}, from the {self.op_type} {self.node!r}, has an error of "
            f"{self.error:.3g}: at {list(self.index)} it is {self.got:.9g}, and onnxruntime has "
            f"{self.expected:.9g}"
        )
        if self.overflows:
            text += f". {self.overflows:,} of its elements overflow f16, which ends at 65,504"
        return text


@dataclass(frozen=True)
class Comparison:
    """What `compare` found. Printing it says so in words."""

    tensors: list[TensorComparison]
    """In the order of the model's nodes."""

    @property
    def first_divergence(self) -> TensorComparison | None:
        return next((tensor for tensor in self.tensors if tensor.diverges), None)

    def __str__(self) -> str:
        count = len(self.tensors)
        if self.first_divergence is None:
            worst = max(self.tensors, key=lambda tensor: tensor.error)
            return f"{count} of {count} tensors match. The worst: {worst}."
        diverging = sum(tensor.diverges for tensor in self.tensors)
        return f"{diverging} of {count} tensors diverge. The first: {self.first_divergence}."


def compare(
    model: ModelLike,
    inputs: Mapping[str, ArrayLike],
    *,
    tensors: Sequence[str] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    target: TargetLike = "mk2",
    tiles: int | None = None,
    ipus: int | None = None,
    precision: str | None = None,
    options: Options | None = None,
    threads: int | None = None,
) -> Comparison:
    """Runs the model here and in onnxruntime, and compares the results of its nodes.

    Args:
        tensors: the names to compare, if not all that depend on the inputs.
        rtol, atol: floats diverge if they differ by more than atol + rtol * the tensor's largest
            magnitude. The defaults are 1e-3 and 1e-5, or with any f16, 1e-2 and 1e-3.

    The other arguments are those of `compile` and `Device`.
    """
    for what, tolerance in (("rtol", rtol), ("atol", atol)):
        if tolerance is not None and not (isinstance(tolerance, int | float) and tolerance >= 0):
            raise Error(f"{what} must be a number from 0 up, not {tolerance!r}")
    proto = load_proto(model)
    arrays = as_arrays(inputs)
    declared = model_inputs(model)
    if missing := [name for name in declared if name not in arrays]:
        raise Error(f"compare needs every input, and lacks {missing}")
    data, constants = split_inputs(declared, arrays)
    settings: dict[str, Any] = {
        "input_shapes": {name: value.shape for name, value in data.items()},
        "constants": constants,
        "options": options,
    }
    types = infer_types(model, **settings)
    producers = {name: node for node in proto.graph.node for name in node.output if name in types}
    names = _chosen(proto.graph, producers, tensors)
    expected = _onnxruntime_values(proto, arrays, names)

    has_half = precision is not None or any(kind.dtype == np.float16 for kind in types.values())
    usual_rtol, usual_atol = _HALF_TOLERANCE if has_half else _SINGLE_TOLERANCE
    tolerances = (usual_rtol if rtol is None else rtol, usual_atol if atol is None else atol)
    settings |= {"target": target, "tiles": tiles, "ipus": ipus, "precision": precision}
    found = [
        _measure(_origin(name, producers[name]), got, expected.pop(name), *tolerances)
        for name, got in _simulated_values(model, data, names, settings, threads)
    ]
    # A large input may do no harm: its readers may stay in f32.
    if precision is not None and tensors is None and any(tensor.diverges for tensor in found):
        found[:0] = _overflowing_inputs(data, *tolerances)
    return Comparison(found)


def _origin(name: str, node: "onnx.NodeProto") -> tuple[str, str, str]:
    return name, node.name or name, node.op_type


def _overflowing_inputs(data: Arrays, rtol: float, atol: float) -> Iterator[TensorComparison]:
    for name, value in data.items():
        if value.dtype.kind == "f" and (abs(value[np.isfinite(value)]) > _LARGEST_HALF).any():
            saturated = value.clip(-_LARGEST_HALF, _LARGEST_HALF)
            yield _measure((name, name, "input"), saturated, value, rtol, atol)


def _chosen(
    graph: "onnx.GraphProto", producers: Mapping[str, object], asked: Sequence[str] | None
) -> list[str]:
    from ipusim._comparable import comparable_results  # onnx is slow to import

    wanted = comparable_results(graph) if asked is None else asked
    if isinstance(wanted, str):
        raise Error(f"tensors must be a list of names, not {asked!r}")
    if unknown := [name for name in asked or () if name not in producers]:
        raise Error(f"no node of the model has the results {unknown}")
    names = [name for name in producers if name in wanted]
    if not names:
        raise Error("there is nothing to compare: constants and random values are left out")
    return names


def _onnxruntime_values(proto: "onnx.ModelProto", inputs: Arrays, names: list[str]) -> Arrays:
    """It makes `names` outputs of `proto`."""
    from onnx import helper

    try:
        import onnxruntime
    except ImportError as error:
        raise Error("compare needs onnxruntime: pip install 'ipusim[compare]'") from error

    outputs = {output.name for output in proto.graph.output}
    proto.graph.output.extend(
        helper.make_empty_tensor_value_info(name) for name in names if name not in outputs
    )
    dtypes = {
        value.name: helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        for value in proto.graph.input
    }
    feeds = {name: value.astype(dtypes[name]) for name, value in inputs.items()}
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(
            proto.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        return dict(zip(names, session.run(names, feeds), strict=True))
    except Exception as error:  # its exceptions share no base of their own
        raise Error(f"onnxruntime cannot run the model: {error}") from error


def _simulated_values(
    model: ModelLike, data: Arrays, names: list[str], settings: dict[str, Any], threads: int | None
) -> Iterator[tuple[str, NDArray[Any]]]:
    """Returned tensors stay on the tiles until the end, so it may take several runs."""
    try:
        program = compile(model, anchors=names, anchors_only=True, **settings)
    except OutOfMemoryError:
        if len(names) == 1:
            raise
        for half in (names[: len(names) // 2], names[len(names) // 2 :]):
            yield from _simulated_values(model, data, half, settings, threads)
        return
    with Device(program, threads=threads) as device:
        outputs = device.run({name: data[name] for name in program.inputs}).outputs
    yield from ((name, outputs[name]) for name in names)


def _measure(
    origin: tuple[str, str, str],
    simulated: NDArray[Any],
    reference: NDArray[Any],
    rtol: float,
    atol: float,
) -> TensorComparison:
    name = origin[0]
    if simulated.shape != reference.shape:
        raise Error(
            f"{name!r} has the shape {simulated.shape} here, and {reference.shape} in onnxruntime"
        )
    if simulated.size == 0:
        return TensorComparison(*origin, False, 0.0, (), 0.0, 0.0, 0)
    got, expected = (x.astype(np.float64).ravel() for x in (simulated, reference))
    with np.errstate(invalid="ignore"):
        differences = abs(got - expected)
    differences[np.isnan(differences)] = np.inf
    differences[(got == expected) | (np.isnan(got) & np.isnan(expected))] = 0
    scale = float(abs(expected[np.isfinite(expected)]).max(initial=0))
    worst = int(differences.argmax())

    is_float = reference.dtype.kind == "f"
    saturated = (abs(got) == _LARGEST_HALF) & (abs(expected) > _LARGEST_HALF)
    overflows = int(saturated.sum()) if is_float else 0
    allowed = atol + rtol * scale if is_float else 0
    return TensorComparison(
        *origin,
        diverges=bool(differences[worst] > allowed) or overflows > 0,
        error=float(differences[worst]) / (scale or 1),
        index=tuple(map(int, np.unravel_index(worst, simulated.shape))),
        got=float(got[worst]),
        expected=float(expected[worst]),
        overflows=overflows,
    )
