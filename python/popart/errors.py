"""PopART's exceptions, and the translation of the simulator's errors into them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import ipusim


class popart_exception(Exception):
    """A mistake in a model or in a call. `args[0]` is the message."""


class popart_runtime_error(popart_exception):
    """A mistake in the use of a session."""


class popart_internal_exception(popart_exception):
    """Never raised. Programs name it in their `except` clauses."""


class OutOfMemoryException(popart_exception):
    """The model does not fit in the tiles' memory."""

    def getSummaryReport(self) -> str:
        """The fullest tile, the bytes that it needs, and its largest variables."""
        return str(self)


class poplar_exception(Exception):
    """The simulated program faulted."""


class poplibs_exception(Exception):
    """Never raised. Programs name it in their `except` clauses."""


def require(name: str, value: object, kind: type) -> None:
    if not isinstance(value, kind):
        article = "an" if kind.__name__[0] in "AEIOUaeiou" else "a"
        raise popart_exception(f"{name} must be {article} {kind.__name__}, not {value!r:.200}")


# Programs match the start of these messages, so the node that ipusim puts first goes last.
_PLACED_MESSAGE = re.compile(r"(?P<node>node .*): (?P<message>Cannot take top-.*)", re.DOTALL)


def _message(error: Exception) -> str:
    placed = _PLACED_MESSAGE.fullmatch(str(error))
    return f"{placed['message']}, in {placed['node']}" if placed else str(error)


@contextmanager
def translated(kind: type[popart_exception] = popart_exception) -> Iterator[None]:
    """Raises ipusim's errors as PopART's; those about bad input become `kind`."""
    try:
        yield
    except ipusim.OutOfMemoryError as error:
        raise OutOfMemoryException(str(error)) from None
    except ipusim.Fault as error:
        raise poplar_exception(str(error)) from None
    except ipusim.Error as error:
        raise kind(_message(error)) from None
