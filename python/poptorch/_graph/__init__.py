"""The ONNX graph that a capture writes: its nodes, their places, and what each tensor holds."""
