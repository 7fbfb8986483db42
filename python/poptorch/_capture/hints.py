"""Options and blocks, as attributes of the captured nodes."""

from collections.abc import Iterable
from typing import Any

from onnx import AttributeProto, NodeProto

import ipusim
from ipusim._core import default_memory_proportion
from ipusim._graphs import add_defaults
from ipusim._hints import as_hints, without_hints
from ipusim._names import (
    AVAILABLE_MEMORY,
    CONVOLUTIONS,
    IPU_NUMBER,
    MATMULS,
    PIPELINE_STAGE,
)
from poptorch._capture.recorder import Recorder
from poptorch._graph.emitter import set_attribute
from poptorch._graph.placement import Place
from poptorch.errors import Error
from poptorch.options import Options
from poptorch.strategies import ShardedExecution


def annotate(nodes: Iterable[NodeProto], recorder: Recorder, options: Options) -> set[Place]:
    """Gives the nodes their IPUs, stages and hints. Returns the places in use."""
    places = set()
    is_pipelined = not isinstance(options.execution_strategy, ShardedExecution)
    general = _general_hints(options)
    for node in nodes:
        origin = recorder.g.origins[node.name]
        if origin.floats:
            continue
        if origin.place is None:
            raise Error(
                f"No active Block, all the ops must belong to a Block: '{node.name}' at "
                f"{origin.line} comes after the end of one"
            )
        places.add(origin.place)
        if recorder.blocks.are_used:
            set_attribute(node, IPU_NUMBER, origin.place.ipu)
            if is_pipelined:
                set_attribute(node, PIPELINE_STAGE, origin.place.stage)
        proportion = options.available_memory_proportion.get(origin.place.ipu)
        if node.op_type in (*MATMULS, *CONVOLUTIONS) and proportion is not None:
            set_attribute(node, AVAILABLE_MEMORY, proportion)
        add_defaults(node, general.get(node.op_type, ()))
        if node.op_type == "MultiConv":
            _merge_proportions(node, recorder.g.joined[node.name])
    return places


def _general_hints(options: Options) -> dict[str, list[AttributeProto]]:
    """PopART's options, by the type of op that they are for."""
    popart = options._Popart.options
    overridden = whole_model_options(options)
    given = popart.get("convolutionOptions", {})
    convolutions = {key: value for key, value in given.items() if key not in overridden}
    partials = popart.get("partialsTypeMatMuls")
    try:
        hints = dict.fromkeys(CONVOLUTIONS, as_hints(convolutions))
    except ipusim.Error as error:
        raise Error(str(error)) from None
    return hints | dict.fromkeys(MATMULS, as_hints({"partialsType": partials} if partials else {}))


def whole_model_options(options: Options) -> dict[str, Any]:
    given = without_hints(options._Popart.options.get("convolutionOptions", {}))
    if options.Precision.partials_type:
        given["partialsType"] = options.Precision.partials_type
    if options.Training.convolution_dithering:
        given["enableConvDithering"] = True
    return given


def _merge_proportions(joined: NodeProto, convs: list[NodeProto]) -> None:
    """A convolution's own proportion overrides the MultiConv's. The node needs one for each."""
    own = [_proportions(conv) for conv in convs]
    shared = _proportions(joined) or [default_memory_proportion]
    # The compiler reports a list of the wrong length.
    if any(own) and len(shared) in (1, len(convs)):
        others = [each for each in joined.attribute if each.name != AVAILABLE_MEMORY]
        joined.ClearField("attribute")
        joined.attribute.extend(others)
        merged = [each[0] if each else shared[i % len(shared)] for i, each in enumerate(own)]
        set_attribute(joined, AVAILABLE_MEMORY, merged)


def _proportions(node: NodeProto) -> list[float]:
    given = [each for each in node.attribute if each.name == AVAILABLE_MEMORY]
    return [float(number) for each in given for number in each.floats or [each.f]]
