"""The machines that can be simulated."""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from ipusim import _core
from ipusim._errors import Error

TargetLike = str | os.PathLike[str] | Mapping[str, Any]
"""A preset's name, the path of a target file, or the fields of one."""

IPU_VERSIONS = {"ipu1": "mk1", "ipu2": "mk2", "ipu21": "c600"}
"""The presets, by the names that Graphcore's front ends use."""


def _plain_number(value: object) -> int | float:
    if isinstance(value, np.integer):
        return int(value)
    if isinstance(value, np.floating):
        return float(value)
    raise TypeError(f"a field is a number or a string, not a {type(value).__name__}")


def native_target(target: TargetLike, tiles: int | None, ipus: int | None = None) -> _core.Target:
    if isinstance(target, str | os.PathLike):
        native = _core.load_target(os.fsencode(target))
    else:
        try:
            text = json.dumps(dict(target), default=_plain_number)
        except (TypeError, ValueError) as error:
            raise Error(f"target must be a name, a path or a dict of fields: {error}") from error
        native = _core.parse_target(text)
    if tiles is not None:
        native = native.with_tiles(tiles)
    return native if ipus is None else native.with_ipus(ipus)


def target_fields(target: _core.Target) -> dict[str, Any]:
    return dict(json.loads(target.to_json()))


def resolve_target(target: TargetLike = "mk2", tiles: int | None = None) -> dict[str, Any]:
    """Every field of the machine, as `ipusim targets NAME` prints it."""
    return target_fields(native_target(target, tiles))


def target_presets() -> list[str]:
    return _core.target_presets()
