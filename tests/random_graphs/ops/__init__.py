"""A generator for every op, with its reference: PyTorch's functions, applied to balls."""

from random_graphs.ops import control, elementwise, indexing, layers, products, reductions, views

__all__ = ["control", "elementwise", "indexing", "layers", "products", "reductions", "views"]
