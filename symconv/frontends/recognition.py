"""Tells which kind of model the user gave. Frameworks are recognised through ``sys.modules``, never imported."""

import os
import sys
from typing import Any

from symconv.arguments import array_shape
from symconv.errors import SymconvError
from symconv.frontends.function import FunctionModel
from symconv.frontends.layers import LayerModel
from symconv.frontends.model import Model, Shape
from symconv.frontends.usage import Usage
from symconv.layers.base import Layer


def open_model(source: Any, shape: Any, usage: Usage) -> tuple[Model, Shape | None]:
    """A user's model, and the shape to work at."""
    model = as_model(source, usage)
    return model, model.resolve_shape(None if shape is None else array_shape(shape, symbolic=isinstance(source, Layer)))


def as_model(source: Any, usage: Usage = Usage()) -> Model:  # noqa: B008
    """Wrap a user's model."""
    if isinstance(source, Model):
        return source
    if isinstance(source, Layer):
        if usage.output is not None or usage.inputs:
            raise SymconvError("symconv's own layers have one input and one output; drop output= and inputs=.")
        return LayerModel(source, usage)
    if "torch" in sys.modules and isinstance(source, sys.modules["torch"].nn.Module):
        from symconv.frontends.pytorch import TorchModel

        return TorchModel(source, usage)
    if "torch" in sys.modules and isinstance(getattr(source, "__self__", None), sys.modules["torch"].nn.Module):
        raise SymconvError(
            f"model is the method {source.__name__} of a module; give the module itself, or wrap the method in one."
        )
    is_proto = "onnx" in sys.modules and isinstance(source, sys.modules["onnx"].ModelProto)
    if is_proto or isinstance(source, str | os.PathLike):
        from symconv.frontends.onnx import OnnxModel

        return OnnxModel(source, usage)
    if isinstance(source, type):
        raise SymconvError(f"model={source.__name__} is a class; give an instance: {source.__name__}(...).")
    if callable(source):
        return FunctionModel(source, usage)
    raise SymconvError(
        f"model is of type {type(source).__name__}; give symconv layers, a torch.nn.Module, "
        "an ONNX file or ModelProto, or a function of an array."
    )
