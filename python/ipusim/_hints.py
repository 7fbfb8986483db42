"""Convolution options as hints on nodes, so that convolutions and matmuls can each have theirs."""

from collections.abc import Callable, Mapping
from typing import Any

from onnx import AttributeProto, helper

from ipusim._errors import Error
from ipusim._names import AVAILABLE_MEMORY, CONV_DITHERING, PARTIALS_TYPE


def _flag(text: str) -> int:
    return int({"true": 1, "false": 0}.get(text, text))


HINTS: dict[str, tuple[str, Callable[[str], float | str]]] = {
    "availableMemoryProportion": (AVAILABLE_MEMORY, float),
    "partialsType": (PARTIALS_TYPE, str),
    "enableConvDithering": (CONV_DITHERING, _flag),
}


def as_hints(options: Mapping[str, Any]) -> list[AttributeProto]:
    hints = []
    for key, (attribute, read) in HINTS.items():
        if key in options:
            try:
                hints.append(helper.make_attribute(attribute, read(str(options[key]).lower())))
            except ValueError:
                raise Error(f"The option {key} cannot be {options[key]!r}") from None
    return hints


def without_hints(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that no attribute can carry, and that are therefore for the whole model."""
    return {key: value for key, value in options.items() if key not in HINTS}
