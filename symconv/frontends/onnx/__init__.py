"""ONNX files as models: traced operator by operator, and run by ONNX Runtime."""

from symconv.frontends.onnx.model import OnnxModel

__all__ = ["OnnxModel"]
