"""Checks of what users pass, so that a wrong type gets an error in their own words."""

import operator
import os
import reprlib
from typing import Any, NoReturn, TypeVar

import numpy as np

from ipusim._errors import Error

T = TypeVar("T")


def refuse(value: object, what: str, wanted: str) -> NoReturn:
    raise Error(f"{what} must be {wanted}, not {reprlib.repr(value)}")


def instance(value: object, kind: type[T], what: str) -> T:
    if not isinstance(value, kind):
        refuse(value, what, f"a {kind.__name__}")
    return value


def text(value: object, what: str) -> str:
    if not isinstance(value, str) or value.encode(errors="replace").decode() != value:
        refuse(value, what, "a string")
    return value


def integer(value: Any, what: str, bits: int = 64) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        refuse(value, what, "an integer")
    if abs(number) >= 1 << (bits - 1):
        raise Error(f"{what} is {reprlib.repr(number)}, which is too large")
    return number


def integers(values: Any, what: str, bits: int = 64) -> list[int]:
    """Of one integer, or a list of them."""
    return [integer(value, what, bits) for value in (values if np.iterable(values) else [values])]


def encoded_path(value: object, what: str) -> bytes:
    """As the binding takes it."""
    if not isinstance(value, str | bytes | os.PathLike):
        refuse(value, what, "a path")
    return os.fsencode(value)
