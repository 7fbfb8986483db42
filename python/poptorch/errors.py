"""The exceptions that PopTorch programs catch."""


class Error(Exception):
    """The model, its inputs or its options cannot be compiled or run."""


class RecoverableError(Error):
    """Stands for a hardware fault that a reset would cure. A simulated IPU has none."""


class UnrecoverableError(Error):
    """The simulated program faulted."""
