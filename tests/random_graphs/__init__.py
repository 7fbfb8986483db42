"""Seeded random graphs of all the supported ops. docs/random-graphs.md explains them."""
