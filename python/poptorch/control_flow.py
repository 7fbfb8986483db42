"""Loops and branches that run on the device."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from onnx import GraphProto

from poptorch._capture.recorder import Recorder, current
from poptorch._graph.emitter import Value, declared
from poptorch._location import user_line
from poptorch.errors import Error

Body = Callable[..., torch.Tensor | Sequence[torch.Tensor]]


def for_loop(count: int, body: Body, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
    """Calls `body` `count` times, each time on its last results. It is compiled once."""
    _check_inputs("for_loop", "inputs", inputs)
    count = operator.index(count)
    recorder = _inference_recorder("for_loop")
    if not recorder:
        carried = [tensor.clone() for tensor in inputs]
        for _ in range(count):
            carried = [tensor.clone() for tensor in _as_list(body(*carried))]
        return carried

    g = recorder.g
    initial = [recorder.read(tensor) for tensor in inputs]
    trip = Value(g.unique("trip"), torch.int64, ())
    going = Value(g.unique("going"), torch.bool, ())
    parameters = [replace(value, name=g.unique("carried")) for value in initial]
    with g.subgraph("body") as graph:
        graph.input.extend(declared(value) for value in (trip, going, *parameters))
        results = _call(recorder, body, parameters)
        _check_alike("for_loop", "its inputs are", initial, "its body returns", results)
        _set_outputs(recorder, graph, [going, *results])
    names = g.node("Loop", [g.ints(max(count, 0)), None, *initial], len(initial), body=graph)
    return _tensors_for(recorder, names, initial)


def cond(
    condition: torch.Tensor,
    then_body: Body,
    then_inps: list[torch.Tensor],
    else_body: Body,
    else_inps: list[torch.Tensor],
) -> list[torch.Tensor]:
    """Calls one of the bodies on its inputs. Both are compiled."""
    _check_inputs("cond", "then_inps", then_inps)
    _check_inputs("cond", "else_inps", else_inps)
    recorder = _inference_recorder("cond")
    if not recorder or not isinstance(condition, torch.Tensor):
        body, inputs = (then_body, then_inps) if condition else (else_body, else_inps)
        return _as_list(body(*(tensor.clone() for tensor in inputs)))
    if condition.numel() != 1:
        raise Error(
            f"poptorch.cond at {user_line()}: the condition must have one element, not the shape "
            f"{list(condition.shape)}"
        )

    g = recorder.g
    chosen = g.cast(recorder.read(condition), torch.bool)
    graphs, results = [], []
    for body, inputs in ((then_body, then_inps), (else_body, else_inps)):
        with g.subgraph("branch") as graph:
            results.append(_call(recorder, body, [recorder.read(tensor) for tensor in inputs]))
            _set_outputs(recorder, graph, results[-1])
        graphs.append(graph)
    _check_alike("cond", "one body returns", results[0], "the other returns", results[1])
    names = g.node("If", [chosen], len(results[0]), then_branch=graphs[0], else_branch=graphs[1])
    return _tensors_for(recorder, names, results[0])


def _check_inputs(function: str, argument: str, inputs: object) -> None:
    wanted = f"poptorch.{function} expects input tensors ({argument}) to be a list of tensors."
    if not isinstance(inputs, list):
        raise ValueError(f"{wanted} (Object is not list)")
    for index, item in enumerate(inputs):
        if not isinstance(item, torch.Tensor):
            raise ValueError(
                f"{wanted} (Object contained in list at index {index} is not torch.tensor)"
            )


def _inference_recorder(function: str) -> Recorder | None:
    recorder = current()
    if recorder and recorder.training:
        raise Error(f"poptorch.{function}() is only supported in inference. See {user_line()}")
    return recorder


def _as_list(result: Any) -> list[torch.Tensor]:
    results = list(result) if isinstance(result, list | tuple) else [result]
    if not all(isinstance(item, torch.Tensor) for item in results):
        raise Error(f"The body at {user_line()} must return a tensor, or a list or tuple of them")
    return results


def _call(recorder: Recorder, body: Body, parameters: list[Value]) -> list[Value]:
    """The body gets tensors of its own, so it may change them in place."""
    results = body(*(recorder.tensor_for(value) for value in parameters))
    return [recorder.read(tensor) for tensor in _as_list(results)]


def _set_outputs(recorder: Recorder, graph: GraphProto, results: list[Value]) -> None:
    with recorder.g.floating():
        for value in results:
            graph.output.append(declared(replace(value, name=recorder.g.op("Identity", value))))


def _check_alike(function: str, first: str, a: list[Value], second: str, b: list[Value]) -> None:
    types = [", ".join(f"{x.dtype} {list(x.shape)}" for x in values) for values in (a, b)]
    if types[0] != types[1]:
        raise Error(
            f"poptorch.{function} at {user_line()}: {first} ({types[0]}), but {second} "
            f"({types[1]}). They must have the same types and shapes"
        )


def _tensors_for(recorder: Recorder, names: list[str], like: list[Value]) -> list[torch.Tensor]:
    return [
        recorder.tensor_for(replace(value, name=name))
        for name, value in zip(names, like, strict=True)
    ]
