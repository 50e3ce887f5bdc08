"""Tells which kind of model the user gave. Frameworks are recognised through ``sys.modules``, never imported."""

import os
import sys
from collections.abc import Mapping
from dataclasses import replace

from symconv.arguments import array_shape
from symconv.errors import SymconvError, import_extra
from symconv.frontends.axes import candidates, stated_axes
from symconv.frontends.layers import LayerModel
from symconv.frontends.model import Model, Shape
from symconv.frontends.packing import Packing
from symconv.frontends.usage import Usage
from symconv.layers.base import Layer


def open_model(source: object, shape: object, usage: Usage, *, symbolic: bool = True) -> tuple[Model, Shape | None]:
    """A user's model, and the shape to work at: the packed one, if ``shape`` is a mapping of several inputs.

    Unless ``symbolic``, layers at a shape must have numbers for all sizes.
    """
    if isinstance(shape, Mapping):
        return _open_packed(source, shape, usage)
    is_layer = isinstance(source.source if isinstance(source, Model) else source, Layer)
    sizes = None if shape is None else array_shape(shape, symbolic=symbolic and is_layer)
    if is_layer and sizes is None and usage.ndim is None and usage.axes is None:
        usage = replace(usage, ndim=usage.implied_ndim)
    model = as_model(source, usage, sizes)
    sizes = model.resolve_shape(sizes)
    if sizes is not None:
        stated_axes(sizes, model.usage)
        if not symbolic and model.size_symbols:
            raise SymconvError(
                f"shape={sizes} needs numbers for the sizes {sorted(map(str, model.size_symbols))}. "
                "Drop the shape to work on the infinite grid, or call model.with_sizes(...) first."
            )
    return model, sizes


def _open_packed(source: object, named: Mapping[object, object], usage: Usage) -> tuple[Model, Shape | None]:
    if not named or not all(isinstance(name, str) for name in named):
        raise SymconvError(f"shape={named!r} will not do; give a dict from the names of inputs to their shapes.")
    if both := sorted(map(str, named.keys() & (usage.inputs or {}).keys())):
        raise SymconvError(f"{both[0]!r} is in both shape= and inputs=; an input either moves or is held still.")
    shapes = {str(name): array_shape(shape) for name, shape in named.items()}
    packing = Packing(shapes, _axes_of_each(shapes, usage))
    if packing.gains_an_axis and any(axis >= 0 for axis in usage.moved_axes or ()):
        raise SymconvError(f"shape={named!r} has no axis for channels, so count the claim's axes from the end.")
    spatial = tuple(axis - len(packing.shape) for axis in packing.spatial)
    model = as_model(source, replace(usage, packing=packing, axes=usage.axes and spatial), packing.shape)
    if not model.is_transparent:  # nothing else tells a function's channels from its positions
        model = model.reopened(model.source, replace(model.usage, axes=spatial))
    return model, model.resolve_shape(packing.shape)


def _axes_of_each(shapes: Mapping[str, Shape], usage: Usage) -> dict[str, tuple[int, ...]]:
    """Those that were stated, or else the usual ones of the input with the fewest axes, counted from the end."""
    if usage.axes is not None:
        return {name: stated_axes(shape, usage) or () for name, shape in shapes.items()}
    least = min(shapes.values(), key=len)
    ndim = usage.ndim or (usage.implied_ndim if (usage.implied_ndim or 0) <= len(least) else None)
    axes = next(candidates(least, replace(usage, ndim=ndim)))
    return {name: tuple(axis + len(shape) - len(least) for axis in axes) for name, shape in shapes.items()}


def as_model(source: object, usage: Usage = Usage(), shape: Shape | None = None) -> Model:  # noqa: B008
    """Wrap a user's model. The ``shape`` of an input helps to tell whether a function takes arrays or tensors."""
    if isinstance(source, Model):
        return source
    if isinstance(source, Layer):
        return LayerModel(source, usage)
    if "torch" in sys.modules and isinstance(source, sys.modules["torch"].nn.Module):
        from symconv.frontends.pytorch import TorchModel

        return TorchModel(source, usage)
    is_proto = (onnx := sys.modules.get("onnx")) is not None and isinstance(source, onnx.ModelProto)
    if is_proto or isinstance(source, str | os.PathLike):
        import_extra("onnx", "onnx")
        from symconv.frontends.onnx import OnnxModel

        return OnnxModel(source, usage)
    if isinstance(source, type):
        raise SymconvError(f"model={source.__name__} is a class; give an instance: {source.__name__}(...).")
    if callable(source):
        from symconv.frontends.function import FunctionModel

        if "torch" not in sys.modules:
            return FunctionModel(source, usage)
        from symconv.frontends.pytorch.functions import as_function_model

        return as_function_model(FunctionModel(source, usage), shape)
    raise SymconvError(
        f"model is of type {type(source).__name__}; give symconv layers, a torch.nn.Module, "
        "an ONNX file or ModelProto, or a function of an array or a tensor."
    )
