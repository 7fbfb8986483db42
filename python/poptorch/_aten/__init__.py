"""What each ATen op becomes. Importing a module here registers its ops."""

from poptorch._aten import creation, elementwise, indexing, layers, reductions, shaping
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
    "layers",
    "lens_of",
    "lowering_of",
    "reductions",
    "rewrite_of",
    "shaping",
    "strided_view",
]
