"""Options in Poplar's style, where every value is text."""

import os
from collections.abc import Mapping

from ipusim._errors import Error

Options = Mapping[str, str | bool | int | float]


def as_text(options: Options | None, what: str) -> dict[str, str]:
    if options is None:
        return {}
    if not isinstance(options, Mapping):
        raise Error(f"{what} must be a dict, not {options!r}")
    return {str(key): _text(value) for key, value in options.items()}


def _text(value: object) -> str:
    if isinstance(value, bytes | os.PathLike):
        return os.fsdecode(value)
    return str(value).lower() if isinstance(value, bool) else str(value)
