"""Edits the windows of a copy of a model, written in symconv's layers or in PyTorch."""

import copy
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from symconv.errors import SymconvError
from symconv.layers.base import Layer
from symconv.layers.framing import Windowed
from symconv.layers.pools import Pool
from symconv.layers.weighted import Weighted, constants


class Edit(NamedTuple):
    """New settings for one layer. ``kernel`` maps its weights, which end in the spatial axes, to new ones."""

    mode: str | None = None
    padding: tuple[int, ...] | None = None
    size: tuple[int, ...] | None = None
    kernel: Callable[[np.ndarray], np.ndarray] | None = None


def edited(source: Any, edits: Mapping[str, Edit]) -> Any:
    """A copy of the model with the named layers edited. Raises if one of them cannot be."""
    if isinstance(source, Layer):
        return source.rebuilt(lambda name, layer: _edited_layer(layer, edits[name]) if name in edits else layer)
    if "torch" not in sys.modules or not isinstance(source, sys.modules["torch"].nn.Module):
        raise SymconvError("only layers and PyTorch modules are edited.")
    for name, edit in edits.items():
        _check_module(source.get_submodule(name), edit)
    try:
        module = copy.deepcopy(source)
    except Exception as error:
        raise SymconvError("the module cannot be copied.") from error
    for name, edit in edits.items():
        _edit_module(module.get_submodule(name), edit)
    return module


def _edited_layer(layer: Layer, edit: Edit) -> Layer:
    if not isinstance(layer, Windowed):
        raise SymconvError(f"{layer!r} has no window.")
    frame = replace(layer.frame, mode=edit.mode or layer.mode)
    if edit.size is not None and edit.padding is not None:
        if isinstance(layer, Pool) and layer.any_rank:
            frame = replace(frame, stride=frame.stride * len(edit.size), dilation=frame.dilation * len(edit.size))
            layer = layer.but(any_rank=False)
        frame = replace(frame, size=edit.size, padding=tuple((amount, amount) for amount in edit.padding))
    if edit.kernel is not None and isinstance(layer, Weighted) and layer.weights is not None:
        layer = layer.but(weights=constants(edit.kernel(layer.weights), "weights"))
    return layer.but(frame=frame)


def _check_module(module: Any, edit: Edit) -> None:
    nn = sys.modules["torch"].nn
    convolves = isinstance(module, nn.modules.conv._ConvNd) and "weight" in module._parameters
    pools = isinstance(module, nn.modules.pooling._MaxPoolNd | nn.modules.pooling._AvgPoolNd)
    if not (convolves or (pools and not edit.mode)) or (convolves and module.transposed and (edit.mode or edit.size)):
        raise SymconvError(f"{type(module).__name__} has no such setting.")


def _edit_module(module: Any, edit: Edit) -> None:
    torch = sys.modules["torch"]
    if edit.mode is not None:
        module.padding_mode = edit.mode
    if edit.size is not None and edit.padding is not None:
        module.kernel_size, module.padding = edit.size, edit.padding
        module._reversed_padding_repeated_twice = [amount for amount in reversed(edit.padding) for _ in range(2)]
    if edit.kernel is not None and hasattr(module, "weight"):
        old = module.weight
        new = torch.from_numpy(
            edit.kernel(old.detach().cpu().to(torch.promote_types(old.dtype, torch.float32)).numpy())
        )
        module.weight = torch.nn.Parameter(new.to(old), old.requires_grad)
