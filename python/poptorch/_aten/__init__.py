"""What each ATen op becomes. Importing a module here registers its ops."""

from poptorch._aten import (
    creation,
    elementwise,
    indexing,
    losses,
    normalization,
    pooling,
    products,
    reductions,
    resizing,
    shaping,
)
from poptorch._aten.registry import (
    decomposition_of,
    functional_form,
    is_composite,
    lowering_of,
    rewrite_of,
)
from poptorch._aten.views import lens_of, strided_view

__all__ = [
    "creation",
    "decomposition_of",
    "elementwise",
    "functional_form",
    "indexing",
    "is_composite",
    "lens_of",
    "losses",
    "lowering_of",
    "normalization",
    "pooling",
    "products",
    "reductions",
    "resizing",
    "rewrite_of",
    "shaping",
    "strided_view",
]
