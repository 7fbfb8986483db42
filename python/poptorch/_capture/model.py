"""A captured `forward` as an ONNX model, with all that compiling and calling it need."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import onnx
import torch
from onnx import ModelProto
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._pytree import TreeSpec, tree_flatten

from ipusim._graphs import ancestors, nested_nodes
from ipusim._names import GRAPHCORE_DOMAIN, without_prefix
from poptorch._arguments import Arguments
from poptorch._capture.hints import annotate
from poptorch._capture.recorder import Recorder
from poptorch._capture.tracing import tracing
from poptorch._graph.emitter import OPSET, Origin, Value, declared
from poptorch._graph.placement import Place
from poptorch._graph.types import to_numpy
from poptorch._location import user_line
from poptorch._objects import USE_CONTAINERS, contents
from poptorch.errors import Error
from poptorch.options import Options


@dataclass(frozen=True)
class CapturedModel:
    onnx: ModelProto
    inputs: list[str]
    """For each of the arguments' tensors."""
    results: list[Any]
    """The leaves of what `forward` returned, with a Value for each tensor."""
    structure: TreeSpec
    changed_inputs: dict[int, Value]
    printed: list[tuple[str, Value]]
    weights: dict[str, torch.Tensor]
    updates: dict[str, str]
    loss: str | None
    places: set[Place]
    origins: dict[str, Origin]
    frozen: set[str]
    """The weights that wanted no gradient, and so passed `detach` and `no_grad` unmarked."""
    modes: list[tuple[torch.nn.Module, bool]]
    """Each module's `training` flag."""

    @property
    def outputs(self) -> list[Value]:
        return [leaf for leaf in self.results if isinstance(leaf, Value)]


def capture(
    model: torch.nn.Module, arguments: Arguments, options: Options, training: bool
) -> CapturedModel:
    recorder = Recorder(model, options.execution_strategy, training)
    g = recorder.g
    inputs = [
        Value(g.unique(name), tensor.dtype, arguments.micro_batch_shape(tensor))
        for name, tensor in arguments.tensors
    ]
    with torch.inference_mode(False):
        tensors = [recorder.tensor_for(value) for value in inputs]
    storages = [recorder.alias(tensor).storage for tensor in tensors]
    args, kwargs = arguments.with_tensors(tensors)
    with tracing(model, recorder):
        leaves, structure = tree_flatten(model(*args, **kwargs))
    for leaf in leaves:
        _check_result(leaf)

    outputs: list[Value] = []

    def output(value: Value) -> Value:
        outputs.append(replace(value, name=g.op("Identity", value)))
        return outputs[-1]

    with g.floating():
        results = [output(recorder.read(x)) if isinstance(x, torch.Tensor) else x for x in leaves]
        changed = {i: output(each.read(g)) for i, each in enumerate(storages) if each.writes}
        printed = [(title, output(value)) for title, value in recorder.printed]
        updates = _updates(recorder)
        loss = _final_loss(recorder) if training else None
        if not outputs:  # the compiler wants one
            output(Value(g.constant(0, torch.int32), torch.int32, ()))

    anchors = [without_prefix(anchor.long_name) for anchor in options.anchored_tensors.values()]
    roots = [value.name for value in outputs] + [*updates.values(), *anchors, loss or ""]
    needed = ancestors(g.nodes, roots) | updates.keys()
    weights = {name: each.tensor for name, each in recorder.weights.items() if name in needed}
    graph = onnx.helper.make_graph(
        [node for node in g.nodes if not needed.isdisjoint(node.output)],
        type(model).__name__,
        [declared(value) for value in inputs if value.name in needed],
        [declared(value) for value in outputs],
        [onnx.numpy_helper.from_array(to_numpy(tensor), name) for name, tensor in weights.items()],
    )
    places = annotate(nested_nodes(graph.node), recorder, options)
    opsets = [onnx.helper.make_opsetid("", OPSET), onnx.helper.make_opsetid(GRAPHCORE_DOMAIN, 1)]
    return CapturedModel(
        onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10),
        [value.name for value in inputs],
        results,
        structure,
        changed,
        printed,
        weights,
        updates,
        loss,
        places,
        g.origins,
        {name for name, tensor in weights.items() if not tensor.requires_grad},
        _modes(model),
    )


def capture_again(
    model: torch.nn.Module, arguments: Arguments, options: Options, earlier: CapturedModel
) -> CapturedModel:
    """For training, with the modules' flags as they were."""
    modes = _modes(model)
    try:
        _set_modes(earlier.modes)
        return capture(model, arguments, options, training=True)
    finally:
        _set_modes(modes)


def _modes(model: torch.nn.Module) -> list[tuple[torch.nn.Module, bool]]:
    return [(module, module.training) for module in model.modules()]


def _set_modes(modes: list[tuple[torch.nn.Module, bool]]) -> None:
    for module, mode in modes:
        module.training = mode


def _check_result(leaf: Any) -> None:
    kind = type(leaf).__name__
    for path, value in contents(kind, leaf):
        if value is not leaf and isinstance(value, FakeTensor):
            raise Error(
                f"The tensor {path} at {user_line()} cannot be an output, as it is inside a "
                f"{kind}. {USE_CONTAINERS}"
            )


def _updates(recorder: Recorder) -> dict[str, str]:
    changed = {name: each for name, each in recorder.weights.items() if each.storage.writes}
    for name, weight in changed.items():
        if recorder.training and weight.tensor.requires_grad:
            raise Error(
                f"forward changes the parameter '{name}' in place, so it cannot also be trained. "
                "Use a changed copy of it, or make it a buffer"
            )
    return {name: each.storage.read(recorder.g).name for name, each in changed.items()}


def _final_loss(recorder: Recorder) -> str:
    """The one loss that no other is computed from. If it has several elements, their sum."""
    g, losses = recorder.g, {value.name: value for value in recorder.losses}
    if not losses:
        raise Error("Couldn't find a loss in graph!")
    operands = [name for loss in losses if loss in g.producers for name in g.producers[loss].input]
    final: Sequence[str] = sorted(losses.keys() - ancestors(g.nodes, operands))
    if len(final) > 1:
        raise Error(
            "Multiple independent losses found in graph. Graph must have one final loss. Wrap "
            "final graph loss in poptorch.identity_loss."
        )
    loss = losses[final[0]]
    if not loss.shape:
        return loss.name
    total = g.op("gc.IdentityLoss", loss, reduction="Sum")
    g.origins[g.nodes[-1].name] = g.origins[g.producers[loss.name].name]
    return total
