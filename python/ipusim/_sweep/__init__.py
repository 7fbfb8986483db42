"""Runs one model over a grid of machines and options. docs/sweeps.md is the manual."""
