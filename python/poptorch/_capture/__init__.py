"""Runs a module's `forward` on fake tensors, and writes down its ATen ops as ONNX."""
