"""Tells a function of tensors from a function of NumPy arrays."""

import inspect
import math
import re
from functools import partial

import torch

from symconv import limits
from symconv.errors import SymconvError
from symconv.frontends.function import FunctionModel
from symconv.frontends.model import Model, Shape
from symconv.frontends.pytorch.captured import Captured
from symconv.frontends.pytorch.model import TorchModel

_WRONG_TYPE = re.compile("ndarray|required positional|keyword argument")


def as_function_model(plain: FunctionModel, shape: Shape | None) -> Model:
    """``plain`` itself, unless its function is meant for tensors.

    Whatever takes an array stays a function of arrays, also if it uses PyTorch inside. Only a function whose code
    points to PyTorch, and that does not declare what it takes, is called to find that out.
    """
    function = plain.source
    if _declares_tensors(function):
        return TorchModel(function, plain.usage)
    if not Captured(function).suggests_torch:
        return plain
    if math.prod(shape or ()) > limits.SEARCH_VALUES:  # too large to try, and as a function of arrays to search
        return TorchModel(function, plain.usage)
    try:
        plain.try_on(plain.trial_image(shape))
    except Exception as error:
        complains_of_type = not isinstance(error, RuntimeError) and _WRONG_TYPE.search(str(error))
    else:
        return plain
    try:
        model = TorchModel(function, plain.usage)
        model.graphs(shape)
    except SymconvError:
        # It takes neither at this shape, so the likelier kind reports the failure.
        return TorchModel(function, plain.usage) if complains_of_type else plain
    return model


def _declares_tensors(function: object) -> bool:
    """Whether it is PyTorch's own, a module's, or has its first parameter annotated as a tensor."""
    inner = function
    while isinstance(inner, partial):
        inner = inner.func
    if isinstance(inner, torch.nn.Module | torch.jit.ScriptFunction | torch.ScriptMethod):
        return True
    if isinstance(getattr(inner, "__self__", None), torch.nn.Module):
        return True
    try:
        first, *_ = inspect.signature(function).parameters.values()  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return False
    return first.annotation is torch.Tensor or str(first.annotation) == "torch.Tensor"
