"""Tells which kind of model the user gave. Frameworks are recognised through ``sys.modules``, never imported."""

import os
import sys
from collections.abc import Mapping
from typing import Any

from symconv.errors import SymconvError
from symconv.frontends.function import FunctionModel
from symconv.frontends.layers import LayerModel
from symconv.frontends.model import Model
from symconv.layers.base import Layer


def as_model(
    source: Any,
    *,
    output: Any = None,
    inputs: Mapping[Any, Any] | None = None,
    axes: tuple[int, ...] | None = None,
    ndim: int | None = None,
) -> Model:
    """Wrap a user's model.

    ``output`` picks from several outputs, and ``inputs`` fixes further inputs by name. ``axes`` are input axes
    known to be spatial, and ``ndim`` is the number of spatial axes: hints for where the model does not tell.
    """
    if isinstance(source, Model):
        return source
    if isinstance(source, Layer):
        if output is not None or inputs:
            raise SymconvError("symconv's own layers have one input and one output; drop output= and inputs=.")
        return LayerModel(source, ndim)
    if "torch" in sys.modules and isinstance(source, sys.modules["torch"].nn.Module):
        from symconv.frontends.pytorch import TorchModel

        return TorchModel(source, output=output, inputs=inputs, axes=axes, ndim=ndim)
    if "torch" in sys.modules and isinstance(getattr(source, "__self__", None), sys.modules["torch"].nn.Module):
        raise SymconvError(
            f"model is the method {source.__name__} of a module; give the module itself, or wrap the method in one."
        )
    is_proto = "onnx" in sys.modules and isinstance(source, sys.modules["onnx"].ModelProto)
    if is_proto or isinstance(source, str | os.PathLike):
        from symconv.frontends.onnx import OnnxModel

        return OnnxModel(source, output=output, inputs=inputs, axes=axes, ndim=ndim)
    if isinstance(source, type):
        raise SymconvError(f"model={source.__name__} is a class; give an instance: {source.__name__}(...).")
    if callable(source):
        return FunctionModel(source, output, inputs)
    raise SymconvError(
        f"model is of type {type(source).__name__}; give symconv layers, a torch.nn.Module, "
        "an ONNX file or ModelProto, or a function of an array."
    )
