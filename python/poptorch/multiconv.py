"""Convolutions that are planned together."""

from collections.abc import Sequence
from typing import Any, Self

import onnx
import torch
from onnx import NodeProto

from ipusim._names import AVAILABLE_MEMORY, CONV_DITHERING, PARTIALS_TYPE
from poptorch._capture.recorder import current
from poptorch._graph.emitter import Emitter
from poptorch._location import user_line
from poptorch.enums import MultiConvPlanType
from poptorch.errors import Error
from poptorch.options import partials_type


class MultiConv:
    """The convolutions inside `with MultiConv()` become one op, so they must be independent.

    A setter for each convolution takes a list, or one value for all.
    """

    def __init__(self) -> None:
        self._for_each: dict[str, list[Any] | Any] = {}
        self._for_all: dict[str, Any] = {}
        self._first_node = 0

    def availableMemoryProportions(self, value: float | Sequence[float]) -> Self:
        return self._set_each(AVAILABLE_MEMORY, value, float)

    def partialsTypes(self, value: torch.dtype | Sequence[torch.dtype]) -> Self:
        return self._set_each(PARTIALS_TYPE, value, partials_type)

    def enableConvDithering(self, value: bool | Sequence[bool]) -> Self:
        return self._set_each(CONV_DITHERING, value, int)

    def planType(self, value: MultiConvPlanType) -> Self:
        self._for_all["planType"] = MultiConvPlanType(value).name.lower()
        return self

    def perConvReservedTiles(self, value: int) -> Self:
        self._for_all["perConvReservedTiles"] = int(value)
        return self

    def cycleBackOff(self, value: float) -> Self:
        self._for_all["cycleBackOff"] = float(value)
        return self

    def __enter__(self) -> Self:
        if recorder := current():
            self._first_node = len(recorder.g.nodes)
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        recorder = current()
        if recorder and kind is None:
            self._join(recorder.g)

    def _set_each(self, name: str, value: Any, convert: Any) -> Self:
        is_list = isinstance(value, list | tuple)
        self._for_each[name] = [convert(item) for item in value] if is_list else convert(value)
        return self

    def _join(self, g: Emitter) -> None:
        inside = g.nodes[self._first_node :]
        convs = [node for node in inside if node.op_type == "Conv"]
        if not convs:
            raise Error(f"Unexpected end_multi_conv at {user_line()}: it holds no convolutions")
        attributes = dict(self._for_all)
        for name, value in self._for_each.items():
            attributes[name] = value if isinstance(value, list) else [value] * len(convs)
        for name in ("strides", "pads", "dilations"):
            attributes[name] = [number for conv in convs for number in _ints(conv, name)]
        inputs = [name for conv in convs for name in [*conv.input, ""][:3]]
        g.nodes[self._first_node :] = [node for node in inside if node.op_type != "Conv"]
        g.node("gc.MultiConv", inputs, 0, numConvs=len(convs), **attributes)
        joined = g.nodes[-1]
        joined.input[:] = inputs
        joined.output.extend(conv.output[0] for conv in convs)
        g.joined[joined.name] = convs


def _ints(node: NodeProto, name: str) -> list[int]:
    return list(onnx.helper.get_node_attr_value(node, name))
