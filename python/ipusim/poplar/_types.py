"""Element types and sizes, as users write them."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import DTypeLike

from ipusim._arguments import integers, refuse
from ipusim._tensors import DTYPES, RawType, TensorType, raw_type

Sizes = int | Iterable[int]


def element_type(dtype: DTypeLike, sizes: Sizes = ()) -> RawType:
    """`dtype` is as for NumPy, or a name such as "f32"."""
    try:
        known = DTYPES[dtype] if isinstance(dtype, str) and dtype in DTYPES else np.dtype(dtype)
        name, _ = raw_type(TensorType(known, ()))
    except (TypeError, ValueError, KeyError):
        refuse(dtype, "an element type", "float32, float16, int32, uint32 or bool")
    return name, integers(sizes, "a size")
