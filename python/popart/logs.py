"""PopART's loggers, as loggers of Python's under the name "popart"."""

import logging

from popart.errors import popart_exception

_LEVELS = {
    "TRACE": logging.DEBUG,
    "DEBUG": logging.DEBUG,
    "INFO": logging.INFO,
    "WARN": logging.WARNING,
    "ERROR": logging.ERROR,
    "CRITICAL": logging.CRITICAL,
    "OFF": logging.CRITICAL + 1,
}


class Logger:
    def __init__(self, logger: logging.Logger) -> None:
        self._logger = logger
        self.debug, self.info, self.warn = logger.debug, logger.info, logger.warning
        self.error, self.critical = logger.error, logger.critical

    def setLevel(self, level: str) -> None:
        if level not in _LEVELS:
            raise popart_exception(f"A log level is one of {', '.join(_LEVELS)}, not {level!r}")
        self._logger.setLevel(_LEVELS[level])


def getLogger(name: str = "all") -> Logger:
    return Logger(logging.getLogger("popart" if name == "all" else f"popart.{name}"))
