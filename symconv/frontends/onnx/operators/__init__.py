"""ONNX's standard operators in terms of traced tensors. Each module has a table of ``TRANSLATIONS``."""
