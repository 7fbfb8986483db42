"""Options in Poplar's style, where every value is text."""

from collections.abc import Mapping

from ipusim._errors import Error

Options = Mapping[str, str | bool | int | float]


def as_text(options: Options | None, what: str) -> dict[str, str]:
    if options is None:
        return {}
    if not isinstance(options, Mapping):
        raise Error(f"{what} must be a dict, not {options!r}")
    return {
        str(key): str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in options.items()
    }
