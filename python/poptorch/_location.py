"""Where in the user's program something happened."""

import inspect
import os

import torch

_LIBRARIES = tuple(os.path.dirname(path) + os.sep for path in (torch.__file__, __file__))


def user_line() -> str:
    """The innermost caller that is neither PyTorch nor this package."""
    frame = inspect.currentframe()
    while frame and (
        frame.f_code.co_filename.startswith(_LIBRARIES)
        or frame.f_globals.get("__name__") == "contextlib"
        or (
            frame.f_code.co_filename == "<string>" and frame.f_globals.get("__name__") != "__main__"
        )
    ):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else "an unknown line"
