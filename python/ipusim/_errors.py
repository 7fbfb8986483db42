"""The exceptions. The binding raises them by name."""


class Error(Exception):
    """Bad input. The message says what, where, and what to try."""

    __module__ = "ipusim"


class OutOfMemoryError(Error):
    """The program does not fit in tile memory."""

    __module__ = "ipusim"


class Fault(Error):
    """The simulated program did something that the machine forbids."""

    __module__ = "ipusim"


class InternalError(RuntimeError):
    """A bug in ipusim, never in its input."""

    __module__ = "ipusim"
