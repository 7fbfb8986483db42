"""The logger "poptorch"."""

import logging
import os

from poptorch.errors import Error

_LEVELS = {
    "TRACE": logging.DEBUG,
    "DEBUG": logging.DEBUG,
    "DEBUG_IR": logging.DEBUG,
    "INFO": logging.INFO,
    "WARN": logging.WARNING,
    "ERR": logging.ERROR,
    "OFF": logging.CRITICAL + 1,
}

logger = logging.getLogger("poptorch")


def setLogLevel(level: str) -> None:
    if level not in _LEVELS:
        raise Error(f"A log level is one of {', '.join(_LEVELS)}, not {level!r}")
    logger.setLevel(_LEVELS[level])
    if not logger.hasHandlers():
        logger.addHandler(logging.StreamHandler())


def log_ignored(what: str) -> None:
    logger.info("%s is ignored: it has no counterpart on a simulated IPU", what)


if _level := os.environ.get("POPTORCH_LOG_LEVEL"):
    setLogLevel(_level.upper())
