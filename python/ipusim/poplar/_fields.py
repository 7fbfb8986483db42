"""The parts of a codelet's vertex state."""

from collections.abc import Mapping
from dataclasses import dataclass

from numpy.typing import DTypeLike

from ipusim._arguments import refuse, text
from ipusim._tensors import RawType
from ipusim.poplar._types import element_type


@dataclass(frozen=True)
class Input:
    """A tensor that the codelet only reads."""

    dtype: DTypeLike


@dataclass(frozen=True)
class Output:
    """A tensor of which the codelet writes every element."""

    dtype: DTypeLike


@dataclass(frozen=True)
class InOut:
    """A tensor that the codelet reads, and may change."""

    dtype: DTypeLike


@dataclass(frozen=True)
class Scalar:
    """A number, fixed for each vertex when it is added."""

    dtype: DTypeLike


Field = Input | Output | InOut | Scalar


def raw_fields(fields: Mapping[str, Field]) -> list[tuple[str, str, RawType]]:
    if not isinstance(fields, Mapping):
        refuse(fields, "the fields", 'a dict such as {"x": Input(np.float32)}')
    for name, field in fields.items():
        if not isinstance(field, Field):
            refuse(field, f"the field {name!r}", "an Input, Output, InOut or Scalar")
    return [
        (text(name, "a field's name"), type(field).__name__, element_type(field.dtype))
        for name, field in fields.items()
    ]
