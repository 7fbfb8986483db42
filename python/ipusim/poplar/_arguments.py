"""Checks of what users pass, so that a wrong type gets an error in their own words."""

import operator
import reprlib
from collections.abc import Iterable
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ipusim._errors import Error
from ipusim._tensors import DTYPES, RawType, TensorType, raw_type

T = TypeVar("T")
Sizes = int | Iterable[int]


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


def element_type(dtype: DTypeLike, sizes: Sizes = ()) -> RawType:
    """`dtype` is as for NumPy, or a name such as "f32"."""
    try:
        known = DTYPES[dtype] if isinstance(dtype, str) and dtype in DTYPES else np.dtype(dtype)
        name, _ = raw_type(TensorType(known, ()))
    except (TypeError, ValueError, KeyError):
        refuse(dtype, "an element type", "float32, float16, int32, uint32 or bool")
    return name, integers(sizes, "a size")
